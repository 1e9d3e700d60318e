"""dbt's own tests of ephemeral models, which expect this module's name in their SQL."""

from dbt.tests.adapter.ephemeral import test_ephemeral as official


class TestEphemeralMulti(official.BaseEphemeralMulti):
    pass


class TestEphemeralNested(official.BaseEphemeralNested):
    pass


class TestEphemeralErrorHandling(official.BaseEphemeralErrorHandling):
    pass
