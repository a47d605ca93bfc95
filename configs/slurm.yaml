# Dask's settings for `gwsieve scan --cluster slurm --workers N`, which submits N such jobs.
# Copy this file into ~/.config/dask/, or name it in the variable DASK_CONFIG.
# For PBS, SGE or LSF, write pbs, sge or lsf in place of slurm; the keys mean the same there.
jobqueue:
  slurm:
    # Threads of each job's worker; --threads wins. docs/clusters.md helps to choose the memory.
    cores: 8
    memory: 12GiB

    # A job that reaches its limit or is preempted is replaced, and only seconds of its work are lost.
    walltime: "04:00:00"

    # The workers' own logs. Look here when jobs end and no worker arrives.
    log-directory: gwsieve-jobs

    # queue: normal                             # The partition.
    # account: my-project
    # job-extra-directives: ["--qos=low"]       # Further directives, in the system's words.
    # job-script-prologue: ["module load gcc"]  # Shell lines to run before the worker starts.
    # local-directory: $TMPDIR                  # A folder for the worker's scratch files.

    # SGE only, where these names are the site's. `qconf -spl` and `qconf -sc` list them.
    # parallel-environment: smp
    # resource-spec: h_vmem=4G                  # Per slot, in place of mem_free.

    # Where the run's TLS credentials lie while it lasts. The compute nodes must see it.
    # shared-temp-directory: /scratch/me        # Default: your home folder.

    # The network between the compute nodes and gwsieve. Both ends must have it under this name.
    # interface: ib0
