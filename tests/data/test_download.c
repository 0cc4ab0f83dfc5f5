/* The download scripts, against a server of this test's own on the loopback address. */
#include "support/support.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int socket, port, requests;
    pthread_t thread;
} Server;

/* Serves the files below the folder `served`. It sends half of one whose path has "broken" in it,
 * and one with "gated" only for a token. */
static void *serve(void *argument) {
    Server *server = argument;
    for (int client; (client = accept(server->socket, NULL, NULL)) >= 0; close(client)) {
        char request[4096] = "", path[4200];
        recv(client, request, sizeof request - 1, 0);
        const char *target = request + strlen("GET ");
        snprintf(path, sizeof path, "served%.*s", (int)strcspn(target, " "), target);
        if (strstr(path, "gated") && !strstr(request, "\r\nAuthorization: Bearer sesame\r\n")) {
            dprintf(client, "HTTP/1.0 401 Unauthorized\r\nContent-Length: 0\r\n\r\n");
            continue;
        }
        size_t size = 0;
        char *content = file_exists(path) ? read_bytes(path, &size) : NULL;
        server->requests++;
        dprintf(client, "HTTP/1.0 %s\r\nContent-Length: %zu\r\n\r\n",
                content ? "200 OK" : "404 Not Found", size);
        if (content)
            send(client, content, strstr(path, "broken") ? size / 2 : size, MSG_NOSIGNAL);
        free(content);
    }
    return NULL;
}

static void start_on_loopback(Server *server) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(server->socket, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(server->socket, 4), 0);
    assert_int_equal(getsockname(server->socket, (struct sockaddr *)&address, &length), 0);
    server->port = ntohs(address.sin_port);
    pthread_create(&server->thread, NULL, serve, server);
}

static void stop_server(Server *server) {
    shutdown(server->socket, SHUT_RDWR);
    pthread_join(server->thread, NULL);
    close(server->socket);
}

static const Outcome *download(const Server *server, int status, const char *setting, int edition) {
    return run_expecting(status,
                         "no_proxy=127.0.0.1 CIFAR_URL=http://127.0.0.1:%d %s "
                         "'%s/scripts/download-cifar.sh' %d 'my data'",
                         server->port, setting, SOURCE_DIR, edition);
}

static void only_a_verified_archive_is_unpacked(void **state) {
    (void)state;
    static const char trust[] = "CIFAR_SHA256=$(sha256sum <archive | cut -c1-64)";
    run_expecting(0, "mkdir cifar-10-batches-bin; echo pixels >cifar-10-batches-bin/test_batch.bin;"
                     "tar -czf archive cifar-10-batches-bin;"
                     "mkdir served; cp archive served/cifar-10-binary.tar.gz");
    Server server = {0};
    start_on_loopback(&server);

    assert_contains(download(&server, 1, "", 10)->err, "wrong SHA-256");
    assert_contains(download(&server, 1, trust, 100)->err, "cannot download");
    assert_contains(download(&server, 2, trust, 7)->err, "usage");
    assert_string_equal(run("ls -A 'my data'")->out, "");
    for (int i = 0; i < 2; i++)
        assert_contains(download(&server, 0, trust, 10)->out, "my data/cifar-10-batches-bin");
    assert_true(same_bytes("cifar-10-batches-bin/test_batch.bin",
                           "my data/cifar-10-batches-bin/test_batch.bin"));

    stop_server(&server);
    assert_int_equal(server.requests, 3); /* a set that is there is not fetched again */
}

static const Outcome *download_weights(const Server *server, int status, const char *name) {
    return run_expecting(status,
                         "no_proxy=127.0.0.1 HF_ENDPOINT=http://127.0.0.1:%d/ "
                         "'%s/scripts/download-weights.sh' '%s' 'my data'",
                         server->port, SOURCE_DIR, name);
}

static void serve_models(const char *names) {
    run_expecting(
        0,
        "python -c \"import numpy; from safetensors.numpy import save_file; "
        "save_file({'a': numpy.ones(3), 'b': numpy.ones(200)}, 'weights')\" && "
        "for m in %s; do d=served/a/$m/resolve/main; mkdir -p $d;"
        " echo '{\"model_type\": 1}' >$d/config.json; cp weights $d/model.safetensors; done",
        names);
}

static void a_model_arrives_whole_or_not_at_all(void **state) {
    (void)state;
    serve_models("timm processed bare pickled broken");
    run_expecting(0, "cd served/a;"
                     "echo {} >timm/resolve/main/config.json; rm pickled/*/*/model.safetensors;"
                     "echo {} >processed/resolve/main/preprocessor_config.json");
    Server server = {0};
    start_on_loopback(&server);
    const char *bad_names[] = {"", "resnet18", "../a", "a/..", "a/b/c", "a/b c", "--help"};
    for (size_t i = 0; i < sizeof bad_names / sizeof *bad_names; i++)
        assert_contains(download_weights(&server, 2, bad_names[i])->err, "usage");
    assert_contains(download_weights(&server, 1, "a/none")->err, "has no model a/none");
    assert_contains(download_weights(&server, 1, "a/pickled")->err, "has no model.safetensors");
    assert_contains(download_weights(&server, 1, "a/broken")->err, "cannot download");
    assert_string_equal(run("ls -A 'my data/a'")->out, "");

    assert_contains(download_weights(&server, 0, "a/timm")->out, "my data/a/timm");
    download_weights(&server, 0, "a/processed");
    assert_contains(download_weights(&server, 0, "a/bare")->err, "does not say how to preprocess");
    run_expecting(0, "for m in timm processed bare; do"
                     " diff -r served/a/$m/resolve/main 'my data'/a/$m || exit 1; done");
    /* A model that is there is not fetched again. */
    run_expecting(0, "rm -r served");
    download_weights(&server, 0, "a/timm");
    stop_server(&server);
}

static void a_reply_is_checked_before_it_is_kept(void **state) {
    (void)state;
    serve_models("config processor weights short good");
    run_expecting(0,
                  "cd served/a; echo '<html>Sign in</html>' | tee config/resolve/main/config.json"
                  " processor/resolve/main/preprocessor_config.json"
                  " weights/resolve/main/model.safetensors;"
                  "truncate -s -8 short/resolve/main/model.safetensors");
    Server server = {0};
    start_on_loopback(&server);
    const char *names[] = {"a/config", "a/processor", "a/weights", "a/short"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_contains(download_weights(&server, 1, names[i])->err, "sign-in page");
    assert_string_equal(run("ls -A 'my data/a'")->out, "");

    download_weights(&server, 0, "a/good");
    write_text("my data/a/good/model.safetensors", "<html>Sign in</html>");
    assert_contains(download_weights(&server, 1, "a/good")->err, "model.safetensors is damaged");
    stop_server(&server);
}

static void a_gated_model_needs_the_token(void **state) {
    (void)state;
    serve_models("gated");
    Server server = {0};
    start_on_loopback(&server);
    assert_contains(download_weights(&server, 1, "a/gated")->err, "set HF_TOKEN");
    setenv("HF_TOKEN", "sesame", 1);
    assert_null(strstr(download_weights(&server, 0, "a/gated")->err, "sesame"));
    unsetenv("HF_TOKEN");
    assert_true(same_bytes("weights", "my data/a/gated/model.safetensors"));
    stop_server(&server);
}

int main(void) {
    unsetenv("HF_TOKEN");
    const struct CMUnitTest tests[] = {
        scratch_test(only_a_verified_archive_is_unpacked),
        scratch_test(a_model_arrives_whole_or_not_at_all),
        scratch_test(a_reply_is_checked_before_it_is_kept),
        scratch_test(a_gated_model_needs_the_token),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
