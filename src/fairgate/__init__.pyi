from . import gate as gate
from . import models as models
from .api.functions import load as load
from .api.functions import verify_bundle as verify_bundle
from .api.project import Project as Project
from .api.results import Result as Result
from .auditing import audit as audit
from .errors import FairgateError as FairgateError
from .errors import InputError as InputError
from .errors import RefusedError as RefusedError
from .gate import plan as plan
from .monitoring import monitor as monitor
from .registry.ledger.chain import Statement as Statement

__version__: str
