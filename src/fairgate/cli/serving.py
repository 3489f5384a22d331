"""The commands that run until they are stopped: `serve`, `console`, `server` and `schedule`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from fairgate.api.notices import CONSOLE_PORT
from fairgate.cli.common import ProjectOption, out
from fairgate.errors import InputError
from fairgate.project import ProjectFiles
from fairgate.quiet import quiet_libraries
from fairgate.registry.serving.http import Address

HostOption = Annotated[str, typer.Option("--host", metavar="HOST", help="Where to listen.")]
PortOption = Annotated[int, typer.Option("--port", metavar="PORT", min=0, max=65535, help="0 takes any free one.")]
CertificateOption = Annotated[Path | None, typer.Option("--tls-certificate", metavar="FILE", help="Serve HTTPS.")]
TlsKeyOption = Annotated[Path | None, typer.Option("--tls-key", metavar="FILE", help="The certificate's key.")]
AllowedHostOption = Annotated[
    list[str] | None, typer.Option("--allowed-host", metavar="NAME:PORT", help="A public name of the server.")
]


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


def console(
    host: HostOption = "127.0.0.1",
    port: PortOption = CONSOLE_PORT,
    allowed_hosts: AllowedHostOption = None,
    certificate: CertificateOption = None,
    tls_key: TlsKeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Start the reviewers' site. Beyond loopback it needs a password, in FAIRGATE_CONSOLE_PASSWORD."""
    from fairgate.api.portfolio import Portfolio
    from fairgate.console import application, shared_password

    address, admits = Address(host, port, certificate, tls_key), shared_password()
    if not (admits or address.is_loopback):
        raise InputError(f"The console will not listen on {host} without a password. Set FAIRGATE_CONSOLE_PASSWORD.")
    portfolio = Portfolio.of(ProjectFiles.open(project))
    bound, url = address.bind()
    with bound:
        site = application(portfolio, allowed_hosts or (), admits)
        os.environ.setdefault("FAIRGATE_CONSOLE_URL", url := url.replace("//127.0.0.1", "//localhost"))
        out.print(f"The console is at {url}")
        address.serve(site, bound)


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
    allowed_hosts: AllowedHostOption = None,
    host: HostOption = "127.0.0.1",
    port: PortOption = 5000,
    certificate: CertificateOption = None,
    tls_key: TlsKeyOption = None,
    project: ProjectOption = None,
) -> None:
    """Start an MLflow server that refuses ungated promotions, and writes to a gated version's files."""
    from fairgate import console as site
    from fairgate.api.portfolio import Portfolio
    from fairgate.registry.ledger.store import Ledger
    from fairgate.registry.locations import without_password
    from fairgate.registry.serving.apps import Backend, application, is_user

    address = Address(host, port, certificate, tls_key)
    if not (auth or address.is_loopback):
        raise InputError(f"The server will not listen on {host} without authentication. Add --auth.")
    governed = None if store and not project else ProjectFiles.open(project)
    backend = Backend.choose(governed, store, ledger, artifacts)
    bound, url = address.bind()
    with bound:
        with quiet_libraries():
            guarded = application(backend, authenticate=auth, allowed_hosts=allowed_hosts or ())
        portfolio = Portfolio(Ledger(backend.store.ledger), (str(backend.store), str(backend.store)), governed)
        guarded = site.beside(guarded, site.application(portfolio, allowed_hosts or (), is_user if auth else None))
        os.environ.setdefault("FAIRGATE_CONSOLE_URL", link := f"{url.replace('//127.0.0.1', '//localhost')}/console")
        out.print(f"MLflow is at {url}, and the console at {link}. In each project that uses them, set:")
        out.print(f"  FAIRGATE_CONSOLE_URL={link}")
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
