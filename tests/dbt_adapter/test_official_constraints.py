"""dbt's own tests of contracts. Only their fixtures are overridden."""

import pytest
from dbt.tests.adapter.constraints import test_constraints as official

# Keys are checked by queries, so the DDL has none. test_contracts.py shows that they hold.
DDL = """
create table <model_identifier> ( {columns} ) ;
insert into <model_identifier> ( {names} ) (
    select {selected} from (
        {comment}
        select {values}
    ) as model_subq
);
"""
MODEL = {
    "names": "id , color , date_day",
    "selected": "id, color, date_day",
    "comment": "-- depends_on: <foreign_key_model_identifier>",
    "values": "'blue' as color, 1 as id, '2019-01-01' as date_day",
}


class Types:
    @pytest.fixture
    def int_type(self):
        return "INT"

    @pytest.fixture
    def string_type(self):
        return "VARCHAR"

    @pytest.fixture
    def data_types(self, schema_int_type, int_type, string_type):
        return [
            ["1", schema_int_type, int_type],
            ["'1'", string_type, string_type],
            ["true", "bool", "BOOL"],
            ["'2013-11-03'::timestamp", "timestamp", "TIMESTAMP"],
            ["['a']", "varchar[]", "VARCHAR[]"],
        ]


class Ddl:
    @pytest.fixture(scope="class")
    def expected_sql(self):
        columns = "id integer not null check ((id > 0)) check (id >= 1), color text, date_day text"
        return DDL.format(columns=columns, **MODEL)


class Rollback:
    @pytest.fixture(scope="class")
    def expected_error_messages(self):
        return ["NOT NULL constraint failed"]


class TestTableColumnsEqual(Types, official.BaseTableConstraintsColumnsEqual):
    pass


class TestViewColumnsEqual(Types, official.BaseViewConstraintsColumnsEqual):
    pass


class TestIncrementalColumnsEqual(Types, official.BaseIncrementalConstraintsColumnsEqual):
    pass


class TestTableDdl(Ddl, official.BaseConstraintsRuntimeDdlEnforcement):
    pass


class TestIncrementalDdl(Ddl, official.BaseIncrementalConstraintsRuntimeDdlEnforcement):
    pass


class TestTableRollback(Rollback, official.BaseConstraintsRollback):
    pass


class TestIncrementalRollback(Rollback, official.BaseIncrementalConstraintsRollback):
    pass


class TestModelConstraints(official.BaseModelConstraintsRuntimeEnforcement):
    @pytest.fixture(scope="class")
    def expected_sql(self):
        columns = (
            "id integer not null, color text, date_day text, check ((id > 0)), check (id >= 1)"
        )
        return DDL.format(columns=columns, **MODEL)


class TestTableSqlHeader(official.BaseTableContractSqlHeader):
    pass


class TestIncrementalSqlHeader(official.BaseIncrementalContractSqlHeader):
    pass
