"""The commands that run until they are stopped: `serve`, `server` and `schedule`."""

from pathlib import Path
from typing import Annotated

import typer

from fairgate.cli.common import ProjectOption, out
from fairgate.errors import InputError
from fairgate.project import ProjectFiles
from fairgate.quiet import quiet_libraries
from fairgate.registry.serving.http import Address

HostOption = Annotated[str, typer.Option("--host", metavar="HOST", help="Where to listen.")]
PortOption = Annotated[int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free one.")]
CertificateOption = Annotated[Path | None, typer.Option("--tls-certificate", metavar="FILE", help="Serve HTTPS.")]
TlsKeyOption = Annotated[Path | None, typer.Option("--tls-key", metavar="FILE", help="The certificate's key.")]


def serve(
    model_uri: Annotated[str | None, typer.Argument(help="Default: the project's live version.")] = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = 5001,
    certificate: CertificateOption = None,
    tls_key: TlsKeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Check a model's decision and files, then hand it to MLflow's scoring server."""
    governed, address = ProjectFiles.open(project), Address(host, port, certificate, tls_key)
    with quiet_libraries():
        from fairgate.registry.serving.apps import scoring_application

        application = scoring_application(model_uri, governed)
        bound, url = address.bind()
        out.print(f"The decision and the files hold. Serving at {url}/invocations")
        address.serve(application, bound)


def server(
    store: Annotated[
        str | None, typer.Option(metavar="URI", help="MLflow's database: PostgreSQL or SQLite. Default: the project's.")
    ] = None,
    ledger: Annotated[
        str | None, typer.Option(metavar="URI", help="Default: FAIRGATE_LEDGER, the project's, or beside the store.")
    ] = None,
    artifacts: Annotated[
        str | None, typer.Option(metavar="PLACE", help="A folder or s3://BUCKET/PATH. Default: beside a SQLite store.")
    ] = None,
    auth: Annotated[
        bool, typer.Option("--auth", help="Require passwords. The first start reads MLFLOW_AUTH_ADMIN_PASSWORD.")
    ] = False,
    allowed_hosts: Annotated[
        list[str] | None, typer.Option("--allowed-host", metavar="NAME:PORT", help="A public name of the server.")
    ] = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = 5000,
    certificate: CertificateOption = None,
    tls_key: TlsKeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Start an MLflow server that refuses ungated promotions, and writes to a gated version's files."""
    from fairgate.registry.locations import without_password
    from fairgate.registry.serving.apps import Backend, application

    address = Address(host, port, certificate, tls_key)
    if not (auth or address.is_loopback):
        raise InputError(f"The server will not listen on {host} without authentication. Add --auth.")
    governed = None if store and not project else ProjectFiles.open(project)
    backend = Backend.choose(governed, store, ledger, artifacts)
    bound, url = address.bind()
    with bound:
        with quiet_libraries():
            guarded = application(backend, authenticate=auth, allowed_hosts=allowed_hosts or ())
        out.print(f"MLflow is at {url}. In each project that uses it, set:")
        out.print(f"  MLFLOW_TRACKING_URI={url}\n  FAIRGATE_LEDGER={without_password(backend.store.ledger)}")
        address.serve(guarded, bound)


def schedule(
    project: ProjectOption = None,
    work_pool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Leave the runs to this Prefect work pool's workers, and exit.")
    ] = None,
) -> None:
    """Run the deployments in flows/ on their schedules, until stopped.

    Uses the Prefect server in PREFECT_API_URL, and starts one on loopback if that is not set.
    """
    from fairgate.flows import schedule as scheduling

    scheduling.schedule(ProjectFiles.open(project), work_pool, out.print)
