#!/bin/sh -e
fencectl join /dev/mapper/fence --key key
rm key
systemctl enable --now fenced
