/* scripts/download-cifar.sh, against a server of this test's own on the loopback address. */
#include "support/support.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    int socket, port, requests;
    char *archive;
    size_t size;
} Server;

/* Has CIFAR-10 and nothing else. */
static void *serve(void *argument) {
    Server *server = argument;
    for (int client; (client = accept(server->socket, NULL, NULL)) >= 0; close(client)) {
        char request[4096] = "";
        recv(client, request, sizeof request - 1, 0);
        bool found = strstr(request, "GET /cifar-10-binary.tar.gz ");
        size_t size = found ? server->size : 0;
        server->requests++;
        dprintf(client, "HTTP/1.0 %s\r\nContent-Length: %zu\r\n\r\n",
                found ? "200 OK" : "404 Not Found", size);
        send(client, server->archive, size, MSG_NOSIGNAL);
    }
    return NULL;
}

static void listen_on_loopback(Server *server) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(server->socket, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(server->socket, 4), 0);
    assert_int_equal(getsockname(server->socket, (struct sockaddr *)&address, &length), 0);
    server->port = ntohs(address.sin_port);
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
                     "tar -czf archive cifar-10-batches-bin");
    Server server = {0};
    server.archive = read_bytes("archive", &server.size);
    listen_on_loopback(&server);
    pthread_t thread;
    pthread_create(&thread, NULL, serve, &server);

    assert_contains(download(&server, 1, "", 10)->err, "wrong SHA-256");
    assert_contains(download(&server, 1, trust, 100)->err, "cannot download");
    assert_contains(download(&server, 2, trust, 7)->err, "usage");
    assert_string_equal(run("ls -A 'my data'")->out, "");
    for (int i = 0; i < 2; i++)
        assert_contains(download(&server, 0, trust, 10)->out, "my data/cifar-10-batches-bin");
    assert_true(same_bytes("cifar-10-batches-bin/test_batch.bin",
                           "my data/cifar-10-batches-bin/test_batch.bin"));

    shutdown(server.socket, SHUT_RDWR);
    pthread_join(thread, NULL);
    assert_int_equal(server.requests, 3); /* a set that is there is not fetched again */
    close(server.socket);
    free(server.archive);
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(only_a_verified_archive_is_unpacked)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
