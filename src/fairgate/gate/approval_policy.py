"""The policy's `[approval]` table: who must sign."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from fairgate.schema import Record

PublicKey = Annotated[str, StringConstraints(pattern=r"^ed25519:[0-9a-f]{64}$")]


class ApprovalPolicy(Record):
    required: int = Field(0, ge=0)
    approvers: dict[str, PublicKey] = Field(default_factory=dict)  # name to what `fairgate key` prints

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if len(set(self.approvers.values())) < len(self.approvers):
            raise ValueError("two approvers have the same key, so one person would count twice")
        if self.required > len(self.approvers):
            raise ValueError(f"{self.required} approvals are required, but {len(self.approvers)} approvers are named")
        return self

    def approver(self, key: str) -> str | None:
        return next((name for name, known in self.approvers.items() if known == key), None)

    def signer(self, key: str) -> str:
        """What to call a key's holder. Only the policy can give a name: one that the holder chose proves nothing."""
        return self.approver(key) or f"key {key.partition(':')[2][:12]}"
