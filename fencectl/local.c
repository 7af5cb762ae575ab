#include "fencectl/local.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "daemon/config/spelling.h"
#include "fence/store/key_file.h"
#include "fencectl/output.h"

#define NODE_CONF_MAX_SIZE ((size_t)1 << 20)

static struct path in_folder(const struct invocation *invocation, const char *name)
{
    struct path path;

    /* One that is cut short could name another file; an empty one names none. */
    if (snprintf(path.text, PATH_MAX, "%s/%s", invocation->options[OPTION_CONFIG_DIR], name) >=
        PATH_MAX)
        path.text[0] = '\0';
    return path;
}

struct path local_key_path(const struct invocation *invocation)
{
    return in_folder(invocation, "key");
}

struct path local_conf_path(const struct invocation *invocation)
{
    return in_folder(invocation, "node.conf");
}

int local_read_key(const char *path, uint8_t secret[KEY_SIZE], struct error *error)
{
    struct stat facts;

    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0)
        return key_file_read("/dev/stdin", secret, error);
    if (stat(path, &facts) == 0 && (S_ISCHR(facts.st_mode) || S_ISBLK(facts.st_mode)))
        return error_set(error, -EINVAL, "%s is a device, not a cluster key", path);
    return key_file_read(path, secret, error);
}

int local_read_conf(const struct invocation *invocation, struct node_conf *conf,
                    struct error *error)
{
    struct path path = local_conf_path(invocation);
    CLEANUP(freep) char *text = NULL;
    size_t size = 0;
    int r = file_read(path.text, NODE_CONF_MAX_SIZE, &text, &size);

    if (r < 0)
        return error_set(error, r, "cannot read %s: %s%s", path.text, strerror(-r),
                         r == -ENOENT ? "; `fencectl init` or `fencectl join` makes it" : "");
    return node_conf_parse(path.text, text, size, conf, error);
}

static int refuse_node(struct invocation *invocation, const struct config *config, const char *name)
{
    struct spelling spelling = {.typed = name};
    struct error hint = {"its nodes are"};

    for (unsigned i = 0; i < config->node_count; i++) {
        spelling_offer(&spelling, config->nodes[i].name);
        error_write(&hint, "%s%s %s", hint.message, i ? "," : "", config->nodes[i].name);
    }
    if (!given(invocation, OPTION_NODE))
        return fail(invocation, EXIT_USAGE,
                    "cluster %s has no node '%s', this machine's host name. Say which it is with "
                    "--node NAME; %s",
                    config->name, name, hint.message);
    if (spelling.nearest)
        error_write(&hint, "did you mean '%s'?", spelling.nearest);
    return fail(invocation, EXIT_USAGE, "cluster %s has no node '%s'; %s", config->name, name,
                hint.message);
}

int local_draft_conf(struct invocation *invocation, const struct config *config,
                     struct node_conf *conf)
{
    const char *name = invocation->options[OPTION_NODE];
    const char *watchdog = invocation->options[OPTION_WATCHDOG];
    char host[HOST_NAME_MAX + 1] = "";

    if (!name) {
        gethostname(host, sizeof(host) - 1);
        if (config_find_node(config, host) < 0)
            host[strcspn(host, ".")] = '\0';
        name = host;
    }

    int node = config_find_node(config, name);
    if (node < 0)
        return refuse_node(invocation, config, name);
    if (watchdog && (watchdog[0] != '/' || strlen(watchdog) >= PATH_MAX))
        return fail(invocation, EXIT_USAGE,
                    "--watchdog: '%.200s' is not an absolute path, such as /dev/watchdog1",
                    watchdog);

    *conf = (struct node_conf){.store_count = config->store_count};
    memcpy(conf->name, config->nodes[node].name, NAME_SIZE);
    snprintf(conf->watchdog, PATH_MAX, "%s", watchdog ? watchdog : NODE_CONF_DEFAULT_WATCHDOG);
    for (unsigned i = 0; i < config->store_count; i++) {
        memcpy(conf->stores[i].name, config->stores[i].name, NAME_SIZE);
        snprintf(conf->stores[i].path, PATH_MAX, "%s", config->stores[i].path);
    }
    return EXIT_DONE;
}

int local_check_conf(struct invocation *invocation, const struct node_conf *conf)
{
    CLEANUP(writer_clear) struct writer text = {0};
    struct node_conf parsed;
    struct error error;

    node_conf_format(conf, &text);
    if (text.failed)
        return fail(invocation, EXIT_USAGE,
                    "node.conf cannot hold a path that has a control character or is not UTF-8");
    if (node_conf_parse("the new node.conf", (char *)text.data, text.size, &parsed, &error) < 0)
        return fail(invocation, EXIT_USAGE, "%s", error.message);
    return EXIT_DONE;
}

int local_write_key(struct invocation *invocation, const uint8_t secret[KEY_SIZE])
{
    const char *folder = invocation->options[OPTION_CONFIG_DIR];
    struct path path = local_key_path(invocation);
    uint8_t present[KEY_SIZE];
    struct error error;

    if ((mkdir(folder, 0755) < 0 && errno != EEXIST) || access(folder, W_OK) < 0)
        return fail(invocation, EXIT_FAILED, "cannot write in %s: %s", folder, strerror(errno));
    if (local_read_key(path.text, present, NULL) == 0 &&
        sodium_memcmp(present, secret, KEY_SIZE) == 0) {
        struct stat facts;

        if (stat(path.text, &facts) < 0 || (facts.st_mode & 077 && chmod(path.text, 0600) < 0))
            return fail(invocation, EXIT_FAILED, "cannot make %s private: %s", path.text,
                        strerror(errno));
        return EXIT_DONE;
    }
    if (key_file_write(path.text, secret, &error) < 0)
        return fail(invocation, EXIT_FAILED, "%s", error.message);
    return EXIT_DONE;
}

int local_write_conf(struct invocation *invocation, const struct node_conf *conf)
{
    struct path path = local_conf_path(invocation);
    CLEANUP(writer_clear) struct writer text = {0};

    node_conf_format(conf, &text);

    int r = text.failed ? -ENOMEM : file_replace(path.text, text.data, text.size, 0644);
    if (r < 0)
        return fail(invocation, EXIT_FAILED, "cannot write %s: %s", path.text, strerror(-r));
    return EXIT_DONE;
}

json_t *local_to_json(const struct invocation *invocation, const char *cluster,
                      const struct node_conf *conf)
{
    json_t *stores = json_object();

    for (unsigned i = 0; i < conf->store_count; i++)
        json_object_set_new(stores, conf->stores[i].name,
                            json_pack("{ss}", "path", conf->stores[i].path));
    return json_pack("{ss ss ss so so so}", "cluster", cluster, "node", conf->name, "watchdog",
                     conf->watchdog, "key", json_text(local_key_path(invocation).text), "node_conf",
                     json_text(local_conf_path(invocation).text), "stores", stores);
}
