"""The kinds of learning problem. Each is a `training.task.Task`, and nothing else asks which one it has."""

from fairgate.errors import InputError
from fairgate.policy import Policy
from fairgate.project import Config
from fairgate.tasks.classification import Classification
from fairgate.tasks.multi_instance import MultiInstance
from fairgate.tasks.positive_unlabeled import PositiveUnlabeled
from fairgate.training.task import Task


def task_of(config: Config, policy: Policy) -> Task:
    if config.bags and config.underdiagnosis:
        raise InputError("fairgate.toml has both [bags] and [underdiagnosis]. A project can use only one.")
    if policy.is_regression and (config.bags or config.underdiagnosis):
        raise InputError("[bags] and [underdiagnosis] go with classification, and the policy's task is regression.")
    kind = MultiInstance if config.bags else PositiveUnlabeled if config.underdiagnosis else Classification
    return kind(config, policy)
