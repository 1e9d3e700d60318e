"""A Parquet footer has no checksum, so each of its bytes is changed in turn."""

import pyarrow as pa

import lakefeed

DATA = pa.table({"n": range(20)})


def outcomes(target, file, **options):
    whole = file.read_bytes()
    size = int.from_bytes(whole[-8:-4], "little")
    # The counts of rows are near the end of a footer.
    for at in range(len(whole) - 8 - min(size, 400), len(whole) - 8):
        file.write_bytes(whole[:at] + bytes([(whole[at] - 2) % 256]) + whole[at + 1 :])
        try:
            yield lakefeed.Table(target).to_arrow(**options).num_rows
        except lakefeed.Error as error:
            yield "named" if file.name in str(error) else str(error)


def test_a_checkpoint_is_read_whole_or_named(target):
    lakefeed.write(target, DATA.append_column("p", DATA["n"]), partition_by=["p"])
    lakefeed.Table(target).checkpoint()
    [file] = target.glob("_delta_log/*.parquet")
    assert set(outcomes(target, file)) == {20, "named"}


def test_a_filtered_data_file_is_read_whole_or_named(target):
    lakefeed.write(target, DATA)
    [file] = target.glob("*.parquet")
    assert set(outcomes(target, file, where="n <> 100")) == {20, "named"}
