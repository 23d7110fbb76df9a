"""Registration of every class that a stored file can contain."""


def import_stored_classes() -> None:
    """Import every model, reader, decision rule and transformer, which registers the tags of their stored classes."""
    # Imported here, since a model file usually names the few modules that it needs.
    from workbench.datasets import get_reader_registry
    from workbench.models import get_model_registry
    from workbench.models.decision_rules import get_decision_rule_registry
    from workbench.preprocessing import get_step_registry

    get_model_registry()
    get_reader_registry()
    get_decision_rule_registry()
    get_step_registry()
