base: job.yaml
seeds: [0]
