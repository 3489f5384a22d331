from .alerting.lifecycle import acknowledge as acknowledge
from .alerting.lifecycle import alerts as alerts
from .output.result import Monitoring as Monitoring
from .run import watch as watch
from .stateless import monitor as monitor
