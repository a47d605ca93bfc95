# Dask's settings for `gwsieve scan --cluster slurm --workers N`, which submits N such jobs.
# Copy this file into ~/.config/dask/, or name it in the variable DASK_CONFIG.
# For PBS, SGE or LSF, write pbs, sge or lsf in place of slurm.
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
    # job-extra-directives: ["--qos=low"]       # Further #SBATCH lines.
    # job-script-prologue: ["module load gcc"]  # Shell lines to run before the worker starts.
    # local-directory: $TMPDIR                  # A folder for the worker's scratch files.

    # The network between the compute nodes and gwsieve. Both ends must have it under this name.
    # interface: ib0

# Without TLS, anyone who can reach the scheduler's port can run code as you and read the data.
# docs/clusters.md shows how to make these two files.
# distributed:
#   comm:
#     require-encryption: true
#     tls:
#       ca-file: /home/me/.config/dask/cert.pem
#       scheduler: &identity
#         cert: /home/me/.config/dask/cert.pem
#         key: /home/me/.config/dask/key.pem
#       worker: *identity
#       client: *identity
