"""The policy's `[approval]` table: who must sign."""

from pydantic import Field

from fairgate.schema import Record


class ApprovalPolicy(Record):
    required: int = Field(0, ge=0)
    approvers: dict[str, str] = Field(default_factory=dict)  # name to public key
