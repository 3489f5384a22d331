from .drawing import plots as plots
from .report import BlackBox as BlackBox
from .report import explain_black_box as explain_black_box
from .report import explain_model as explain_model
from .rows import explain_rows as explain_rows
