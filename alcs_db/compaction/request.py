"""How to compact, and what the result is called."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from alcs_db.compaction.cracs import CracsOptions
from alcs_db.compaction.method import Method, Source
from alcs_db.compaction.registry import MERGE, method_named, shipped_method
from alcs_db.errors import InputError, naming
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.secrets import check_no_secrets
from alcs_db.store.records import Compaction, check_name, derived_label


@dataclass(frozen=True)
class CompactionRequest:
    method: Method
    label: str | None
    options: Mapping[str, Any]  # all of the method's, as JSON has them

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """The checked request for some `values`: the `method`, the `label`, and the method's own options."""
        options = dict(values)
        method, label = method_named(options.pop("method", "cracs")), options.pop("label", None)
        if not isinstance(label, str | None):
            raise InputError(f"A label is text, not {label!r}.")
        for name in options.keys() & CracsOptions.model_fields.keys() - method.options.model_fields.keys():
            if options.pop(name) is not CracsOptions.model_fields[name].default:
                raise InputError(f"{name} is an option of cracs, not of {method.name}.")
        for name, field in method.options.model_fields.items():
            if field.is_required() and name not in options:
                raise InputError(f"{method.name} needs a value for its option {name}, as in --set {name}=VALUE.")
        with naming(method.name):
            checked = method.options.checked(options, "option").model_dump(mode="json")
            check_no_secrets(checked)
        return cls(method, None if label is None else check_name(label, "label"), checked)

    def suited_to(self, source: Source) -> "CompactionRequest":
        """The request as it applies to this source. Shipped methods compare effects, so other rules are merged."""
        kind = kind_of(source["learner"])
        kind.require_learned("to compact by")
        merge = None if kind.has_effects or self.method.code else shipped_method(MERGE)
        return CompactionRequest(merge, self.label, {}) if merge else self

    def label_for(self, source: Source) -> str:
        return self.label or derived_label(source["label"], self.suited_to(source).method.label)

    def settings_for(self, source: Source) -> dict[str, Any]:
        suited = self.suited_to(source)
        return suited.method.settings_for(source, suited.options)

    def compaction(self, source: Source, verdicts: pa.Table) -> Compaction:
        return Compaction(source["label"], self.suited_to(source).method.name, self.settings_for(source), verdicts)
