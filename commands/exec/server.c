/* The threads that answer the program's processes. */
#include "commands/exec/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SERVER_THREADS = 16, PATIENCE_SECONDS = 60 };

struct server {
    struct exec_run *run;
    int listener;
    int ending[2]; /* a pipe, which is closed to end the threads */
    pthread_t threads[SERVER_THREADS];
    size_t thread_count;
};

struct exchange {
    struct exec_run *run;
    int connection;
    const struct message *request;
};

static void answer(struct job *job, void *context) {
    const struct exchange *exchange = context;
    struct exec_run *run = exchange->run;
    const struct message *reply = exec_message(job, MESSAGE_REPLY, (text_vector){0});
    job->signals = &run->stop;
    if (exchange->request->kind == MESSAGE_LOAD) {
        uint64_t identity;
        reply = exec_patch(job, run, exchange->request, &identity);
        if (!signals_arrived(&run->stop))
            summary_add_module(job, run->summary, identity, reply);
    } else if (exchange->request->kind == MESSAGE_KERNEL_PTX) {
        reply = exec_kernel_ptx(job, run, exchange->request);
    } else if (exchange->request->kind == MESSAGE_SOURCE) {
        exec_remember_source(job, run, exchange->request);
    } else {
        summary_add_event(job, run->summary, exchange->request);
    }
    message_write(exchange->connection, reply);
}

static void *serve(void *context) {
    const struct server *server = context;
    struct pollfd watched[] = {{server->listener, POLLIN, 0}, {server->ending[0], POLLIN, 0}};
    const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    while (poll(watched, COUNT_OF(watched), -1) < 0 || !watched[1].revents) {
        const int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        if (connection < 0)
            continue;
        /* A process that was stopped in the middle of a message must not hold up the end. */
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
        struct message *request = message_read(connection);
        struct job_settings settings = options_settings(server->run->options);
        settings.progress = (struct progress_display){0};
        if (request)
            job_run(settings, NULL, answer, &(struct exchange){server->run, connection, request});
        free(request);
        close(connection);
    }
    return NULL;
}

static void stop(void *resource) {
    struct server *server = resource;
    close(server->ending[1]);
    for (size_t i = 0; i < server->thread_count; i++)
        pthread_kill(server->threads[i], EXEC_STOP_SIGNAL);
    for (size_t i = 0; i < server->thread_count; i++)
        pthread_join(server->threads[i], NULL);
    close(server->ending[0]);
    close(server->listener);
}

bool exec_serve(struct exec_run *run, struct arena *arena) {
    struct server *server = NEW(run->job->arena, struct server);
    const struct sockaddr_un address = message_address(run->folder);
    *server = (struct server){
        .run = run,
        .listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        .ending = {-1, -1},
    };
    arena_defer(arena, stop, server);
    int error = 0;
    if (bind(server->listener, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(server->listener, SOMAXCONN) != 0 || pipe2(server->ending, O_CLOEXEC) != 0)
        error = errno;
    while (!error && server->thread_count < SERVER_THREADS) {
        error = pthread_create(&server->threads[server->thread_count], NULL, serve, server);
        server->thread_count += !error;
    }
    if (server->thread_count == 0)
        report_unavailable(run->job, NOWHERE, "exec", "cannot listen at '%s': %s", address.sun_path,
                           strerror(error));
    return server->thread_count > 0;
}
