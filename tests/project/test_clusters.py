"""The cluster recipes of the manual, run on loopback, accept only clients that have the TLS key."""

import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
import pytest
from conftest import skip_unless
from driving import TIMEOUT_SECONDS
from test_docs import get_code_blocks

CREATE_KEY_SCRIPT, *RECIPES, STOP_SCRIPT = get_code_blocks("clusters.md", "console")
HTTP_PATHS = ["/health", "/metrics", "/status", "/info/main/logs.html", "/json/identity.json", "/statics/css/base.css"]

# These run every remote command locally, and bind the TLS ports to loopback.
COMMAND_STUBS = """
set -e
scp() { :; }
hostname() { echo 127.0.0.1; }
srun() { shift 2; "$@"; }
ssh() { if [ "$1" = -f ]; then env -i HOME="$HOME" PATH="$PATH" PYTHONPATH="$PYTHONPATH" bash -c "$(declare -f dask); $3" & fi; }
dask() { [ "$1" = worker ] || set -- "$@" --port 8786; command dask "$@" --host 127.0.0.1; }
"""
LIST_TLS_PORTS_SCRIPT = """python - <<END
from contextlib import suppress
from distributed import Client
with Client("tls://127.0.0.1:8786", timeout=60) as client, suppress(TimeoutError):
    client.wait_for_workers({workers}, timeout=40)
    for address, worker in client.scheduler_info()["workers"].items():
        print(address, worker["nanny"])
END
"""


class RecipeShell:
    """A bash runner with its own home directory, which substitutes a free port for 8786."""

    def __init__(self, home_directory):
        with socket.create_server(("127.0.0.1", 0)) as server:
            self.port = server.getsockname()[1]
        self._home_directory = home_directory
        search_path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        self._environment = os.environ | {"HOME": str(home_directory), "PATH": search_path}
        self._process_group_ids = []

    def run_script(self, commands):
        """Run `commands` in a new process group, and return their standard output."""
        script = (COMMAND_STUBS + commands).replace("lab1", "127.0.0.1").replace("8786", str(self.port))
        log_path = self._home_directory / f"{len(self._process_group_ids)}.log"
        with log_path.open("w") as log_file:
            process = subprocess.Popen(["bash", "-c", script], env=self._environment, stdout=log_file, process_group=0)
        self._process_group_ids.append(process.pid)
        assert process.wait(10 * TIMEOUT_SECONDS) == 0
        return log_path.read_text()

    def iter_processes(self):
        """Yield the processes that the scripts left running."""
        for process in psutil.process_iter():
            with suppress(ProcessLookupError):
                if os.getpgid(process.pid) in self._process_group_ids:
                    yield process

    def kill_processes(self):
        for group_id in self._process_group_ids:
            with suppress(ProcessLookupError):
                os.killpg(group_id, signal.SIGKILL)


@pytest.fixture
def shell(tmp_path):
    """Yield a shell in which the key has been created. Kill its remaining processes on teardown."""
    skip_unless(shutil.which("openssl"), "needs openssl")
    recipe_shell = RecipeShell(tmp_path)
    recipe_shell.run_script(CREATE_KEY_SCRIPT)
    yield recipe_shell
    recipe_shell.kill_processes()


@contextmanager
def connect_tls(port, key_directory=None):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if key_directory:
        context.load_cert_chain(key_directory / "cert.pem", key_directory / "key.pem")
    with context.wrap_socket(socket.create_connection(("127.0.0.1", port), TIMEOUT_SECONDS)) as connection:
        yield connection


def is_connection_accepted(port, key_directory=None):
    """Return whether the server on `port` sends data to a client with the key in `key_directory`, or without a key."""
    with suppress(ssl.SSLError, ConnectionError), connect_tls(port, key_directory) as connection:
        return bool(connection.recv(1))
    return False


def get_http_status(port, url_path):
    connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECONDS)
    connection.request("GET", url_path)
    with connection.getresponse() as response:
        connection.close()
        return response.status


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "worker_count"), list(zip(RECIPES, (2, 2, 1), strict=True)), ids=["one machine", "ssh", "slurm"]
)
def test_recipe_runs_and_each_port_requires_key_or_serves_no_page(recipe, worker_count, shell, tmp_path):
    start_script, run_commands = recipe.replace("--nworkers 4", "--nworkers 1").split("sleep 10\n")
    # Checked first, so that a recipe without it is never started.
    assert start_script.count("--dashboard-address 127.0.0.1:0") == len(
        re.findall(r"dask (scheduler|worker)", start_script)
    )
    start_script += LIST_TLS_PORTS_SCRIPT.format(workers=worker_count)
    worker_addresses = shell.run_script(start_script)
    if not worker_addresses:  # Dask occasionally drops a worker during registration
        shell.kill_processes()
        worker_addresses = shell.run_script(start_script)
    tls_ports = {shell.port, *map(int, re.findall(r"tls://127\.0\.0\.1:(\d+)", worker_addresses))}
    connections = [connection for process in shell.iter_processes() for connection in process.net_connections()]
    listening_addresses = {connection.laddr for connection in connections if connection.status == psutil.CONN_LISTEN}
    http_ports = {port for _, port in listening_addresses} - tls_ports
    assert {host for host, _ in listening_addresses} == {"127.0.0.1"}
    assert (len(tls_ports), len(http_ports)) == (1 + 2 * worker_count, 1 + worker_count)

    key_directory = tmp_path / ".workbench-cluster"
    assert [path.stat().st_mode & 0o077 for path in (key_directory, key_directory / "key.pem")] == [0, 0]
    assert {(is_connection_accepted(port, key_directory), is_connection_accepted(port)) for port in tls_ports} == {
        (True, False)
    }
    assert {get_http_status(port, url_path) for port in http_ports for url_path in HTTP_PATHS} == {404}

    shell.run_script(
        ". ~/.workbench-cluster/env\n" + run_commands.replace("reuters-best-c", "lung-diagnosis") + STOP_SCRIPT
    )
    servers = [process for process in shell.iter_processes() if process.net_connections()]
    _, alive_servers = psutil.wait_procs(servers, TIMEOUT_SECONDS)
    assert alive_servers == []


def test_tls_address_without_key_gives_input_error(run_cli):
    with socket.create_server(("127.0.0.1", 0)) as server:
        result = run_cli("run", "--data", "lung", "--cluster", f"tls://127.0.0.1:{server.getsockname()[1]}")
    assert (result.exit_code, "Dask's TLS settings" in result.stderr) == (2, True)


def test_tcp_address_is_rejected_when_tls_is_required(run_cli):
    import dask

    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        dask.config.set({"distributed.comm.require-encryption": True}),
    ):
        result = run_cli("run", "--data", "lung", "--cluster", f"tcp://127.0.0.1:{server.getsockname()[1]}")
    assert (result.exit_code, "Dask's TLS settings" in result.stderr) == (2, True)
