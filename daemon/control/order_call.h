#pragma once

/* An order as a call of Service, Node, Disarm or Arm, in both directions. */

#include "daemon/control/parameters.h"
#include "daemon/manager/order.h"

const char *order_call_method(enum order_kind kind);
/* NULL without memory. */
json_t *order_call_parameters(const struct order *order);

/* Takes only the parameters that the action has a use for, so any other is a fault. */
void order_call_read(const char *method, struct parameters *parameters, struct order *order);
