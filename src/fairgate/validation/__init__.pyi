from .checks import validate as validate
from .holdout import split as split
from .holdout import split_in_time as split_in_time
from .holdout import train_on_all as train_on_all
from .holdout import untrained_rows as untrained_rows
from .repeats import originals as originals
from .versions import load as load
from .versions import read_held_out as read_held_out
