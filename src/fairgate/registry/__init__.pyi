from .governance.events import record_events as record_events
from .governance.queries import read_version as read_version
from .governance.queries import read_versions as read_versions
from .governance.verify import live_mismatch as live_mismatch
from .model_registry import Registry as Registry
