"""`open_workers` with toy tasks. They are local functions, so Dask sends them whole."""

import ipaddress
import json
import os
import platform
import random
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path

import dask
import psutil
import pytest
import threadpoolctl
from distributed import Client, Security
from distributed.comm.core import FatalCommClosedError

from gwsieve import __version__
from gwsieve.engine.cluster import Cluster
from gwsieve.engine.jobs import job_cluster
from gwsieve.engine.workers import TASK_SECONDS, TASKS_PER_THREAD, open_workers
from gwsieve.errors import InputError, RunError
from gwsieve.settings import make_settings

EXAMPLE = Path(__file__).parents[2] / "configs" / "slurm.yaml"


@contextmanager
def workers(client=None, paths=(), shared=None, **values):
    with open_workers(make_settings(values), client, paths) as bare, bare.sharing(shared) as pool:
        yield pool


def on(cluster, **values):
    return workers(scheduler_file=cluster.file, **values)


@pytest.fixture(params=["threads", "cluster"])
def place(request):
    if request.param == "threads":
        return {"threads": 2}
    return {"scheduler": json.loads(request.getfixturevalue("cluster").file.read_text())["address"]}


@pytest.fixture
def other_version(tmp_path):
    """The environment of a process in which gwsieve has another version."""
    (tmp_path / "sitecustomize.py").write_text("import gwsieve\ngwsieve.__version__ = '0.0.1'")
    return {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}


def test_every_item_gets_its_own_result_in_each_map(place):
    with workers(shared=10, **place) as pool:
        for items in (range(40), [], [5, 5]):
            results = sorted(pool.map(lambda shared, item: shared * item, items))
            assert results == [(index, 10 * item) for index, item in enumerate(items)]


def test_states_add_up_and_last_while_they_are_shared(place):
    with workers(shared=1, **place) as pool:
        with pool.sharing(2) as inner:
            assert list(inner.map(lambda *given: given, [3])) == [(0, (1, 2, 3))]
        assert list(pool.map(lambda *given: given, [3])) == [(0, (1, 3))]


def test_kept_values_are_loaded_once_and_each_answers_once(place):
    def load(shared, item):
        return shared * item, random.random()

    def shifted(values, k):
        return [(value + k, mark) for value, mark in values]

    with workers(shared=10, **place) as pool, pool.keeping(load, range(20)) as kept:
        rounds = [sorted(chain(*kept.map(shifted, k))) for k in range(3)]
    for k, found in enumerate(rounds):
        assert found == [(10 * item + k, mark) for item, (_, mark) in enumerate(rounds[0])]


def test_failure_to_load_a_kept_value_comes_out_as_it_is(place):
    def load(shared, item):
        raise InputError("line 7 is cut short")

    refused = pytest.raises(InputError, match="line 7")
    with refused, workers(**place) as pool, pool.keeping(load, [0]) as kept:
        list(kept.map(len))


def test_only_a_few_tasks_are_in_flight(place):
    class Items(list):
        taken = 0

        def __getitem__(self, index):
            self.taken += 1
            return index

    items, per_task = Items(range(1000)), 1 if "threads" in place else Cluster.items_per_task
    with workers(**place) as pool:
        ahead = [items.taken - done for done, _ in enumerate(pool.map(lambda *_: 0, items))]
    assert max(ahead) == (2 * TASKS_PER_THREAD + 1) * per_task


def test_quick_items_share_a_task_and_a_slow_one_ends_it(cluster):
    def task(seconds, item):
        from distributed import get_worker

        time.sleep(seconds * (item == 2))
        return item, get_worker().get_current_task()

    with on(cluster, shared=TASK_SECONDS) as pool:
        results = sorted(pool.map(task, range(500)))
    assert [(index, item) for index, (item, _) in results] == [(i, i) for i in range(500)]
    keys = [key for _, (_, key) in results]
    assert keys[2] != keys[3] and keys[-1] != keys[-2]
    assert len(set(keys)) < 100


def test_threads_go_on_past_a_slow_task_and_while_a_result_is_saved():
    last_ran, third_ran = threading.Event(), threading.Event()

    def task(shared, item):
        if item == 0:
            return last_ran.wait(60)
        {3: third_ran, 49: last_ran}.get(item, threading.Event()).set()
        return True

    with workers(threads=2) as pool:
        assert all(result and third_ran.wait(60) for _, result in pool.map(task, range(50)))


@pytest.mark.parametrize("kind", [InputError, OSError])
def test_a_tasks_error_comes_out_as_it_is(place, kind):
    def task(shared, item):
        raise kind("line 7 is cut short")

    with pytest.raises(kind, match="line 7 is cut short"), workers(**place) as pool:
        list(pool.map(task, range(9)))


def test_blas_has_one_thread_in_tasks_and_is_restored(new_cluster):
    def blas_threads(*_):
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}

    cluster = new_cluster(OPENBLAS_NUM_THREADS="2")
    cluster.add_workers(1)
    with (
        threadpoolctl.threadpool_limits(2),
        Client(scheduler_file=str(cluster.file), set_as_default=False) as client,
    ):
        for place in ({"threads": 2}, {"client": client}):
            with workers(**place) as pool:
                assert list(pool.map(blas_threads, [0])) == [(0, {1})]
        assert 2 in blas_threads()
        assert client.submit(blas_threads).result() == {min(2, os.cpu_count())}


def test_threads_do_not_import_distributed(processes):
    script = """
import sys
from gwsieve.engine import run
from gwsieve.settings import Settings
with run.open_workers(Settings(), None, []) as bare, bare.sharing(1) as workers:
    assert list(workers.map(max, [2])) == [(0, 2)]
assert "distributed" not in sys.modules
"""
    processes.start("-c", script).ends_with(0)


def test_shared_reaches_a_worker_once_and_a_callers_client_is_left_clean(cluster):
    def task(shared, item):
        shared.append(item)
        return os.getpid(), len(shared)

    with Client(scheduler_file=str(cluster.file), set_as_default=False) as client:
        with workers(client, shared=[]) as pool:
            results = [result for _, result in pool.map(task, range(30))]
        assert len(set(results)) == 30
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert "gwsieve" not in str(plugins)


def test_relative_paths_reach_workers_in_another_folder(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.bed").write_text("calls")
    with on(cluster, paths=[Path("g.bed")]) as pool:
        assert list(pool.map(lambda *_: 1, [0])) == [(0, 1)]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("problem", ["cannot read", "sees other content in"])
def test_workers_must_see_the_same_files(cluster, tmp_path, monkeypatch, problem):
    monkeypatch.chdir(tmp_path)
    name = problem.replace(" ", "_")
    Path(name).write_text("calls")
    if "other" in problem:
        (cluster.folder / name).write_text("CALLS")
    # This path leads each process into its own working folder, like a disk on each node.
    paths = [Path("/proc/self/cwd", name)]
    with pytest.raises(InputError, match=f"{problem} .*{name}"), on(cluster, paths=paths):
        pass


def test_worker_of_another_version_is_refused_whenever_it_joins(new_cluster, other_version):
    message = f"has gwsieve 0.0.1, but this run needs gwsieve {__version__}"
    cluster = new_cluster()
    [first] = cluster.add_workers(1)
    with on(cluster) as pool:
        first.destroy()
        cluster.add_workers(1, **other_version)
        with pytest.raises(InputError, match=message):
            list(pool.map(lambda *_: 1, [0]))
    with pytest.raises(InputError, match=message), on(cluster):
        pass


def test_block_that_kills_its_workers_is_reported(new_cluster):
    cluster = new_cluster(DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES="0")
    cluster.add_workers(1)
    with pytest.raises(RunError, match=r"memory.*same command"), on(cluster) as pool:
        list(pool.map(lambda *_: os._exit(1), [0]))


def assert_closed_to_others(pids):
    """Each port of the test's own processes is on loopback, and speaks TLS or serves no page."""
    ports = [
        each.laddr
        for pid in pids
        for each in psutil.Process(pid).net_connections()
        if each.status == psutil.CONN_LISTEN
    ]
    assert ports and all(ipaddress.ip_address(ip).is_loopback for ip, _ in ports)
    for ip, port in ports:
        for page in ("/status", "/metrics", "/json/identity.json", "/info/main/logs.html"):
            with closing(HTTPConnection(ip, port, timeout=60)) as plain, suppress(ConnectionError):
                plain.request("GET", page)
                assert plain.getresponse().status == 404


def test_local_cluster_serves_only_its_client_on_loopback_and_is_stopped():
    with workers(cluster="local", workers=2, threads=1) as pool:
        pids = {pid for _, pid in pool.map(lambda *_: os.getpid(), range(30))}
        assert_closed_to_others([os.getpid(), *pids])
    assert not any(map(psutil.pid_exists, pids))


@pytest.mark.parametrize(("required", "protocol"), [(None, "tls"), (False, "tcp")])
def test_local_cluster_has_its_own_credentials_unless_the_user_says_otherwise(required, protocol):
    def scheduler(*_):
        from distributed import get_worker

        return get_worker().scheduler.address

    with (
        dask.config.set({"distributed.comm.require-encryption": required}),
        workers(cluster="local", workers=1) as pool,
    ):
        [(_, address)] = pool.map(scheduler, [0])
        assert address.startswith(protocol)
        if protocol == "tls":
            with pytest.raises((OSError, FatalCommClosedError)):
                Client(address, security=Security.temporary(), timeout=2, set_as_default=False)


def test_local_worker_killed_with_results_on_it_loses_nothing():
    results = []
    with workers(cluster="local", workers=2, threads=1) as pool:
        for index, (item, pid) in pool.map(lambda _, item: (item, os.getpid()), range(500)):
            results.append((index, item))
            if len(results) == 50:
                os.kill(pid, signal.SIGKILL)
        with pool.keeping(lambda _, item: item, range(9)) as kept:
            os.kill(max(kept.map(lambda _: os.getpid())), signal.SIGKILL)
            assert sorted(chain(*kept.map(list))) == list(range(9))
    assert sorted(results) == [(index, index) for index in range(500)]


def test_users_dask_configuration_wins_over_a_local_clusters_defaults(monkeypatch):
    def configured(*_):
        keys = "distributed.admin.tick.interval", "distributed.worker.profile.enabled"
        return [dask.config.get(key) for key in keys]

    monkeypatch.setenv("DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL", "70ms")
    before = configured()
    with workers(cluster="local", workers=1) as pool:
        assert list(pool.map(configured, [0])) == [(0, ["70ms", False])]
        assert configured() == before


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_workers_reuse_freed_arrays_despite_dasks_malloc_setting(new_cluster):
    def page_faults(*_):
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(100):
            assert b"x" * random.randint(500_000, 1_000_000)
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    cluster = new_cluster(MALLOC_TRIM_THRESHOLD_="65536")
    cluster.add_workers(1)
    with on(cluster) as pool:
        assert next(pool.map(page_faults, [0]))[1] < 2000  # Fresh pages would make it 18,000.


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_tls_from_dasks_configuration_is_honoured(new_cluster, tmp_path):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=dask -keyout key -out cert"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    identity = {"cert": str(tmp_path / "cert"), "key": str(tmp_path / "key")}
    tls = {"ca-file": identity["cert"]} | dict.fromkeys(["scheduler", "worker", "client"], identity)
    config = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    (tmp_path / "tls.json").write_text(json.dumps(config))
    cluster = new_cluster(DASK_CONFIG=str(tmp_path / "tls.json"))
    cluster.add_workers(1)

    def address(*_):
        from distributed import get_worker

        return get_worker().address

    with pytest.raises((InputError, RunError), match=r"TLS|tls"), on(cluster):
        pass
    with dask.config.set(dask.config.merge(dask.config.config, config)):
        for place in ({"scheduler_file": cluster.file}, {"cluster": "local", "workers": 1}):
            with workers(**place) as pool:
                assert next(pool.map(address, [0]))[1].startswith("tls://127.0.0.1")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"cluster": "local", "scheduler_file": "f"}, "--scheduler-file and --cluster"),
        ({"workers": 2}, "--workers needs --cluster"),
        ({"cluster": "slurm"}, "needs --workers"),
        ({"client": "text"}, "must be an open"),
        ({"scheduler": "127.0.0.1"}, "An address looks like"),
        ({"scheduler_file": "absent.json"}, "no scheduler file absent.json"),
    ],
)
def test_unusable_places_are_bad_input(values, message):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(InputError, match=message),
        workers(**values),
    ):
        pass


@pytest.fixture
def jobqueue(tmp_path):
    """The example configuration, for every batch system, on loopback."""
    # Imported first, or leaving `dask.config.set` would remove the defaults that it registers.
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    pytest.importorskip("dask_jobqueue")
    signal.signal(signal.SIGINT, on_ctrl_c)
    example = dask.config.collect(paths=[str(EXAMPLE)], env={})["jobqueue"]["slurm"]
    (shared := tmp_path / "it's shared").mkdir()
    example |= {"log-directory": None, "interface": None, "shared-temp-directory": str(shared)}
    example |= {"account": "lab", "worker-extra-args": ["--host=127.0.0.1"]}
    example |= {"scheduler-options": {"host": "127.0.0.1"}}
    kinds = ("slurm", "pbs", "sge", "lsf")
    values = {f"jobqueue.{kind}.{key}": value for kind in kinds for key, value in example.items()}
    with dask.config.set(values | {"jobqueue.lsf.use-stdin": True, "jobqueue.lsf.lsf-units": "mb"}):
        yield shared


@pytest.mark.parametrize(
    ("kind", "directives"),
    [
        ("slurm", ["--cpus-per-task=3", "--mem=12G", "-t 04:00:00", "-A lab"]),
        ("pbs", ["-l select=1:ncpus=3:mem=12GB", "-l walltime=04:00:00", "-A lab"]),
        ("sge", ["-pe smp 3", "-l mem_free=4096M", "-l h_rt=04:00:00", "-A lab", "-S /bin/bash"]),
        ("lsf", ["-n 3", '-R "rusage[mem=12288MB]"', "-W 240", '-P "lab"']),
    ],
)
def test_job_script_starts_one_worker_with_this_python(jobqueue, monkeypatch, kind, directives):
    monkeypatch.setattr(sys, "executable", "/my $HOME/it's/python")
    with job_cluster(make_settings({"cluster": kind, "workers": 2, "threads": 3})) as cluster:
        script = cluster.job_script()
    command = shlex.split(script.splitlines()[-1])
    header = {line.partition(" ")[2] for line in script.splitlines() if line.startswith("#")}
    assert set(directives) <= header
    assert command[0] == "/my $HOME/it's/python"
    assert command[command.index("--nthreads") + 1] == "3"
    assert "--nworkers" not in command


def test_users_own_directives_win(jobqueue):
    own = {"job-extra-directives": ["-pe threads 3"], "resource-spec": "h_data=4G"}
    with (
        dask.config.set({f"jobqueue.sge.{key}": value for key, value in own.items()}),
        job_cluster(make_settings({"cluster": "sge", "workers": 1})) as cluster,
    ):
        header = cluster.job_header
    assert "-pe threads 3" in header and "-l h_data=4G" in header
    assert "smp" not in header and "mem_free" not in header


def test_job_joins_with_private_credentials_that_go_at_the_end(jobqueue, tmp_path, monkeypatch):
    """Stand-ins for sbatch and scancel run the job's script on this machine."""
    programs = {
        "sbatch": f'cp "$1" {tmp_path}/job; bash {tmp_path}/job > {tmp_path}/log 2>&1 & echo $!',
        "scancel": "true",  # The worker ends with its scheduler.
    }
    for name, line in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def worker(*_):
        from distributed import get_worker

        return os.getpid(), get_worker().address

    with workers(cluster="slurm", workers=1, threads=1) as pool:
        [(_, (pid, address))] = pool.map(worker, [0])
        assert address.startswith("tls://")
        assert_closed_to_others([os.getpid(), pid])
        modes = {path.stat().st_mode & 0o777 for path in jobqueue.rglob("*")}
        assert modes == {0o700, 0o600}
    assert not list(jobqueue.iterdir())


def test_start_outlasts_a_dropped_connection(monkeypatch):
    from distributed import Client

    run, drops = Client.run, [BrokenPipeError()]

    def dropping(*arguments, **options):
        if drops:
            raise drops.pop()
        return run(*arguments, **options)

    monkeypatch.setattr(Client, "run", dropping)
    with workers(cluster="local", workers=1, threads=1) as pool:
        assert list(pool.map(lambda *arguments: arguments[-1], [7])) == [(0, 7)]
    assert not drops


def test_ctrl_c_is_still_ours_after_loading_dask_jobqueue(jobqueue, processes):
    script = """
import contextlib, signal
from gwsieve.engine import jobs
signal.signal(signal.SIGINT, print)
with contextlib.suppress(jobs.InputError):
    jobs.job_cluster(jobs.Settings(cluster="slurm")).__enter__()
assert signal.getsignal(signal.SIGINT) is print
"""
    processes.start("-c", script).ends_with(0)


def test_refused_job_is_reported_with_the_batch_systems_words(jobqueue, tmp_path, monkeypatch):
    (tmp_path / "sbatch").write_text("#!/bin/sh\necho invalid partition >&2\nexit 1")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RunError, match="invalid partition"), workers(cluster="slurm", workers=2):
        pass


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("cluster_kind", [None, "local"])
def test_signal_stops_a_block_that_never_ends(processes, number, cluster_kind):
    script = f"""
import sys, time
from gwsieve.engine.workers import open_workers
from gwsieve.engine.interrupts import stop_on_signals
from gwsieve.settings import Settings

def endless(item):
    print("working", flush=True)
    time.sleep(1e6)

settings = Settings(cluster={cluster_kind!r}, workers={cluster_kind and 1})
with stop_on_signals(lambda text: print(text, flush=True)):
    with open_workers(settings, None, []) as workers:
        list(workers.map(endless, range(9)))
"""
    process = processes.start("-c", script)
    process.wait_for("working")
    children = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, number)
    output = process.ends_with(128 + number)
    assert "run the same command again" in output and "Traceback" not in output
    assert not psutil.wait_procs(children, timeout=60)[1]
