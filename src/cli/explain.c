#include "study/explain/explain.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/net/net_file.h"
#include "tasks/task.h"

#include <math.h>

/* Consecutive devices that share statistics, or 0 if examples share none. */
static int sharing_devices(const Explanation *explanation) {
    const Trainer *trainer = &explanation->trainer;
    for (int i = 0; i < explanation->set_count; i++)
        if (explanation->sets[i].layer->pools_examples)
            return trainer->net.settings.norm_batch / trainer->job->config->batch.per_device;
    return 0;
}

static json_t *traffic_json(Traffic traffic) {
    return json_pack("{s:I, s:I}", "calls", (json_int_t)traffic.calls, "bytes",
                     (json_int_t)traffic.bytes);
}

static json_t *step_json(const StepTraffic *step) {
    return json_pack("{s:i, s:o, s:o, s:o}", "rank", step->rank, "gradients",
                     traffic_json(step->gradients), "buffers", traffic_json(step->buffers),
                     "norm_statistics", traffic_json(step->norm_statistics));
}

static json_t *memory_json(const MemoryUse *memory) {
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I}", "program", (json_int_t)memory->program,
                     "data", (json_int_t)memory->data, "weights", (json_int_t)memory->weights,
                     "optimizer", (json_int_t)memory->optimizer, "activations",
                     (json_int_t)memory->activations, "transient", (json_int_t)memory->transient);
}

/* What each host gives to the sums of all ranks. Norm batches that span hosts add to it. */
static double bytes_between_hosts(const Explanation *explanation) {
    const StepTraffic *step = &explanation->first;
    return explanation->placement.hosts > 1 ? step->gradients.bytes + step->buffers.bytes : 0;
}

/* The share of the ranks' time that goes by in waiting for the busiest. */
static double idle_share(const Explanation *explanation) {
    const BatchConfig *batch = &explanation->trainer.job->config->batch;
    int ranks = explanation->placement.ranks;
    return 1 - (double)batch->per_device * batch->devices / ranks / busiest_share(batch, ranks);
}

static void print_json(const Explanation *explanation) {
    const Trainer *trainer = &explanation->trainer;
    const BatchConfig *batch = &trainer->job->config->batch;
    json_t *layers = json_array();
    for (int i = 0; i < explanation->set_count; i++) {
        NormSet set = explanation->sets[i];
        json_array_append_new(layers,
                              json_pack("{s:s, s:I, s:f, s:o}", "name", set.layer->name, "values",
                                        (json_int_t)set.values, "least_noise", set.least_noise,
                                        "most_noise", json_measure(set.most_noise)));
    }
    json_t *json =
        json_pack("{s:i, s:i, s:i, s:i, s:i, s:i, s:I, s:i, s:i}", "step_batch", step_batch(batch),
                  "norm_batch", trainer->net.settings.norm_batch, "resident_batch",
                  trainer->layout.capacity, "devices", batch->devices, "sharing_devices",
                  sharing_devices(explanation), "ranks", explanation->placement.ranks, "parameters",
                  (json_int_t)model_parameter_count(&trainer->job->model), "steps", trainer->steps,
                  "steps_per_epoch", trainer->steps_per_epoch);
    json_object_update_new(json,
                           json_pack("{s:I, s:o, s:I, s:I, s:o, s:o, s:o, s:o}",
                                     "peak_memory_bytes", (json_int_t)explanation->memory.total,
                                     "memory", memory_json(&explanation->memory), "allreduce_calls",
                                     (json_int_t)explanation->first.total.calls, "allreduce_bytes",
                                     (json_int_t)explanation->first.total.bytes, "traffic",
                                     step_json(&explanation->first), "busiest_traffic",
                                     step_json(&explanation->busiest), "layers", layers, "warnings",
                                     strings_as_json(&explanation->warnings)));
    Placement placement = explanation->placement;
    json_object_update_new(
        json, json_pack("{s:i, s:i, s:i, s:f, s:I, s:I}", "hosts", placement.hosts, "threads",
                        trainer->job->threads, "idle_ranks", idle_ranks(batch, placement.ranks),
                        "idle_share", idle_share(explanation), "host_memory_bytes",
                        (json_int_t)explanation->memory.host, "bytes_between_hosts",
                        (json_int_t)bytes_between_hosts(explanation)));
    json_print(arena_keep_json(json), stdout);
}

static void print_batches(const Explanation *explanation) {
    const Trainer *trainer = &explanation->trainer;
    const Job *job = trainer->job;
    const Config *config = job->config;
    const BatchConfig *batch = &config->batch;
    Shape input = job->data.shape;
    printf("%s, norm.type %s, ", model_title(&config->model),
           choice_name(norm_type_names, config->norm.type).text);
    if (config->model.decoder)
        printf("norm.decoder %s, ",
               choice_name(norm_type_names, norm_of_decoder(&config->norm)).text);
    printf("%zu parameters; %d training examples of %d×%d×%d\n", model_parameter_count(&job->model),
           job->data.train.count, input.height, input.width, input.channels);
    printf("ranks %d, steps an epoch %d", explanation->placement.ranks, trainer->steps_per_epoch);
    if (trainer->steps)
        printf(", steps in all %d", trainer->steps);
    printf("\n\nstep batch     %7d  per_device %d × devices %d × accumulate %d\n",
           step_batch(batch), batch->per_device, batch->devices, batch->accumulate);
    printf("norm batch     %7d  ", trainer->net.settings.norm_batch);
    int sharing = sharing_devices(explanation), last = batch->devices - 1;
    if (sharing <= 1)
        puts(sharing ? "each device has its own statistics" : "examples share no statistics");
    else if (sharing == batch->devices)
        puts("all devices share statistics");
    else
        printf("devices %d-%d share statistics, %s %d-%d\n", 0, sharing - 1,
               2 * sharing == batch->devices ? "and so do" : "and so on up to", last - sharing + 1,
               last);
    printf("resident batch %7d  in the memory of the fullest rank at once\n",
           trainer->layout.capacity);
    int ranks = explanation->placement.ranks;
    if (idle_ranks(batch, ranks))
        printf("idle ranks     %7d  get no examples\n", idle_ranks(batch, ranks));
    else if (idle_share(explanation) > 0)
        printf("idle time      %6.0f%%  as the ranks' shares are unequal\n",
               100 * idle_share(explanation));
}

static void print_advice(Placement best, int hosts, int cores, const BatchConfig *batch) {
    int each = best.ranks / best.hosts, idle = hosts * cores - best.ranks * best.threads;
    printf("recommended: %d rank%s × %d thread%s on each of %d host%s\n"
           "  sbatch --nodes=%d --ntasks=%d --ntasks-per-node=%d --cpus-per-task=%d slurm-job.sh "
           "train CONFIG "
           "batch.devices=%d\n",
           each, plural(each), best.threads, plural(best.threads), best.hosts, plural(best.hosts),
           best.hosts, best.ranks, each, best.threads, batch->devices);
    if (idle)
        printf("  %d of the %d cores would idle: a micro-batch of %d has no work for them\n", idle,
               hosts * cores, batch->per_device * batch->devices);
    putchar('\n');
}

/* A line for each size of set, with the first layer that has it. */
static void print_sets(const NormSet *sets, int count) {
    if (count)
        printf("\n%12s  %-19s %7s  %s\n", "values a set", "noise of a variance", "layers", "first");
    for (int i = 0; i < count; i++) {
        int earlier = 0, alike = 0;
        for (int other = 0; other < count; other++) {
            alike += sets[other].values == sets[i].values;
            earlier += sets[other].values == sets[i].values && other < i;
        }
        if (earlier)
            continue;
        char noise[64] = "none: stored";
        if (sets[i].values && isfinite(sets[i].most_noise))
            snprintf(noise, sizeof noise, "%.1f%% to %.1f%%", 100 * sets[i].least_noise,
                     100 * sets[i].most_noise);
        else if (sets[i].values)
            snprintf(noise, sizeof noise, "%.1f%% or more", 100 * sets[i].least_noise);
        printf("%12.0f  %-19s %7d  %s\n", sets[i].values, noise, alike, sets[i].layer->name);
    }
}

static void print_bytes(const char *label, double bytes) {
    printf("%-38s %10.1f MB\n", label, bytes / 1e6);
}

static void print_traffic(const char *label, Traffic traffic) {
    printf("%-32s %6.0f calls %12.0f bytes\n", label, traffic.calls, traffic.bytes);
}

static void print_text(const Explanation *explanation) {
    print_batches(explanation);
    print_sets(explanation->sets, explanation->set_count);
    const MemoryUse *memory = &explanation->memory;
    putchar('\n');
    print_bytes("peak memory of the fullest rank", memory->total);
    print_bytes("  program and libraries", memory->program);
    print_bytes("  cached data", memory->data);
    print_bytes("  weights", memory->weights);
    print_bytes("  gradients and optimiser", memory->optimizer);
    print_bytes("  activations", memory->activations);
    print_bytes("  evaluating, saving or summing", memory->transient);
    if (explanation->placement.ranks > explanation->placement.hosts)
        print_bytes("peak memory of a host", memory->host);
    putchar('\n');
    print_traffic("all-reduces a step, first rank", explanation->first.total);
    if (explanation->placement.ranks > 1) {
        print_traffic("  gradients", explanation->first.gradients);
        print_traffic("  buffers and loss", explanation->first.buffers);
        print_traffic("  norm statistics", explanation->first.norm_statistics);
    }
    if (explanation->busiest.rank)
        print_traffic("all-reduces a step, busiest rank", explanation->busiest.total);
    if (explanation->placement.hosts > 1)
        print_bytes("summed between hosts, for each host", bytes_between_hosts(explanation));
    puts(explanation->warnings.count ? "" : "\nno warnings");
    for (int i = 0; i < explanation->warnings.count; i++)
        printf("warning: %s\n", explanation->warnings.items[i]);
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    double ranks = world->peers.count, hosts = flag_value(arguments, "ranks") ? 1 : world->hosts,
           cores = 0;
    TRY(flag_number(arguments, "ranks", 1, MAX_RANKS, true, &ranks, error));
    TRY(flag_number(arguments, "hosts", 1, MAX_RANKS, true, &hosts, error));
    TRY(flag_number(arguments, "cores", 1, MAX_RANKS, true, &cores, error));
    if (cores ? flag_value(arguments, "ranks") != NULL : hosts > ranks)
        return BAD_INPUT(error, "give either --cores, to have ranks recommended, or --ranks, with "
                                "at least one for each host");
    SCOPED(config_free) Config config = {0};
    SCOPED(job_close) Job job = {0};
    SCOPED(explanation_free) Explanation explanation = {0};
    TRY(config_load(&config, arguments->words.items[0], &arguments->overrides, error));
    Placement placement = {(int)hosts, (int)ranks, 0};
    if (cores) {
        if (config.run.threads > cores)
            return BAD_INPUT(error, "run.threads is %d, more than --cores; lower it",
                             config.run.threads);
        config.batch.devices = max_int(config.batch.devices, 1); /* or it would follow the ranks */
        placement = placement_recommend(&config.batch, (int)hosts, (int)cores, config.run.threads);
    }
    if (cores || (ranks > 1 && !config.run.threads))
        config.run.threads = 1; /* as under mpirun; and this machine may lack those cores */
    bool prints_net = flag_value(arguments, "net") != NULL;
    if (prints_net && flag_value(arguments, "json"))
        return BAD_INPUT(error, "--net prints a net file, which is YAML; leave out --json");
    TRY(job_start(&job, &config, world, error));
    job.threads = cores ? placement.threads : job.threads;
    if (!prints_net || config.model.init) /* a net needs no data */
        TRY(explain(&explanation, &job, &config, placement, error));
    if (job_is_first_rank(&job) && cores && !prints_net && !flag_value(arguments, "json"))
        print_advice(placement, (int)hosts, (int)cores, &config.batch);
    if (job_is_first_rank(&job) && prints_net)
        fputs(net_file_text(model_blueprint(&config.model, &config.norm), ""), stdout);
    else if (job_is_first_rank(&job))
        (flag_value(arguments, "json") ? print_json : print_text)(&explanation);
    return STATUS_OK;
}

const Command EXPLAIN_COMMAND = {
    "explain",
    {"CONFIG"},
    .takes_overrides = true,
    .flags = {JSON_FLAG,
              {"ranks", "N", "Plan for this many ranks, not for those that run it."},
              {"hosts", "N", "Plan for this many hosts."},
              {"cores", "C", "Recommend ranks and threads for hosts of this many cores."},
              {"net", NULL, "Print the model as a net file, and nothing else."}},
    .summary = "Shows a job's batch sizes, memory, traffic and warnings. It trains nothing.",
    .run = run,
};
