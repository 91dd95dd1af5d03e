"""Tests for the files of the libraries that boost trees."""

import re

from modelglass._formats.format import Probe


def is_legacy_xgboost(probe: Probe) -> bool:
    """A struct, then the names of the objective and the booster, each after its length."""
    names = rb".\0{7}[a-z]+:[\w-]+.\0{7}(gbtree|dart|gblinear)"
    return re.match(rb"(?s)(CONFIG-offset:.{8})?(binf)?.{136}" + names, probe.head) is not None


def is_xgboost(probe: Probe) -> bool:
    if re.match(rb"(?s)\{(L\0{7}|[iU])[\5-\7](learner|Config|Model|version)[{\[]", probe.head):
        return True
    return "learner" in probe.json_keys and not probe.json_keys.isdisjoint(
        ("attributes", "gradient_booster", "generic_param", "learner_model_param")
    )


def is_lightgbm(probe: Probe) -> bool:
    return re.match(r"(#.*+\s++)*+tree\s++(version|num_class) *=", probe.text) is not None


def is_catboost_json(probe: Probe) -> bool:
    keys = probe.json_keys
    return {"features_info", "flat_feature_index"} <= keys or {"ctr_data", "hash_map"} <= keys
