#include "daemon/control/agent_check.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/unit/test.h"

static char folder[] = "/tmp/fenced-agents-XXXXXX";

static int install(void **state)
{
    (void)state;
    return !mkdtemp(folder) || chdir(folder) || mkdir("heartbeat", 0755) ||
           close(creat("heartbeat/Dummy", 0755)) || close(creat("heartbeat/Notes", 0644));
}

static int uninstall(void **state)
{
    (void)state;
    return unlink("heartbeat/Dummy") || unlink("heartbeat/Notes") || rmdir("heartbeat") ||
           chdir("/") || rmdir(folder);
}

static struct config *parse(const char *service, const char *agent)
{
    struct config *config = NULL;
    struct error error;
    char text[256];

    snprintf(text, sizeof(text),
             "[cluster]\nname = c\n[store s]\npath = auto\n[node n]\n[service %s]\nocf = %s\n",
             service, agent);
    if (config_parse("f", text, strlen(text), &config, &error) < 0)
        fail_msg("%s", error.message);
    return config;
}

static int check(const char *service, const char *agent, const struct config *running,
                 struct error *error)
{
    CLEANUP(config_freep) struct config *config = parse(service, agent);

    return agent_check(folder, config, running, "f", error);
}

static void a_missing_agent_gets_its_line_and_the_nearest_name(void **state)
{
    struct error error;

    (void)state;
    assert_int_equal(check("db", "heartbeat:Dummy", NULL, &error), 0);
    assert_int_equal(check("db", "heartbeat:Dumy", NULL, &error), -EINVAL);
    assert_contains(error.message, "f:7: the agent 'heartbeat:Dumy' is not installed");
    assert_contains(error.message, "did you mean 'heartbeat:Dummy'?");
    assert_int_equal(check("db", "pacemaker:Dummy", NULL, &error), -EINVAL);
    assert_contains(error.message, "did you mean 'heartbeat:Dummy'?");
    assert_int_equal(check("db", "heartbeat:Notes", NULL, &error), -EINVAL);
    assert_null(strstr(error.message, "mean 'heartbeat:Notes'"));
}

static void an_agent_that_the_service_already_has_is_not_looked_for(void **state)
{
    CLEANUP(config_freep) struct config *running = parse("db", "other:Agent");
    struct error error;

    (void)state;
    assert_int_equal(check("db", "other:Agent size=2", running, &error), 0);
    assert_int_equal(check("db", "other:Another", running, &error), -EINVAL);
    assert_int_equal(check("web", "other:Agent", running, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_agent_gets_its_line_and_the_nearest_name),
        cmocka_unit_test(an_agent_that_the_service_already_has_is_not_looked_for),
    };

    return cmocka_run_group_tests(tests, install, uninstall);
}
