import numpy as np
import pytest

from meanshift_cli.errors import MeanshiftError
from meanshift_cli.files.tables.reader import read_table

VALUES = [[1.5, 2], [-3, 4.25], [5, 6]]
SAME_TABLE = {
    "plain": "x,y\n1.5,2\n-3,4.25\n5,6\n",
    "semicolons": "x;y\n1.5;2\n-3;4.25\n5;6",
    "tabs": "x\ty\n1.5\t2\n-3\t4.25\n5\t6\n",
    "spaces": "x y\n1.5 2\n-3 4.25\n5 6\n",
    "decimal commas": "x;y\n1,5;2,0\n-3,0;4,25\n5,0;6,0\n",
    "decimal commas, no header": "1,5;2,0\n-3,0;4,25\n5,0;6,0\n",
    "quoted decimal commas": 'x,y\n"1,5",2\n-3,"4,25"\n5,6\n',
    "bom and crlf": "\ufeffx,y\r\n1.5,2\r\n-3,4.25\r\n5,6\r\n",
    "bom, no header": "\ufeff1.5,2\n-3,4.25\n5,6\n",
    "mixed line ends": "x,y\r\n1.5,2\n-3,4.25\r\n5,6\n",
    "carriage returns": "x,y\r1.5,2\r-3,4.25\r5,6\r",
    "empty rows": "\n\nx,y\n\n1.5,2\n,\n  \n-3,4.25\n5,6\n\n,\n",
    "title": "My points\n\nx,y\n1.5,2\n-3,4.25\n5,6\n",
    "padded title": "My points,\nExported,2024\n,\nx,y\n1.5,2\n-3,4.25\n5,6\n",
    "title with a comma": "Survey, spring\nx;y\n1,5;2\n-3;4,25\n5;6\n",
    "title, no header": "My points\n1.5,2\n-3,4.25\n5,6\n",
    "padding": " x , y ,\n 1.5 , 2,\n−3, 4.25\u00a0,\n5e0, +6,\n",
    "names": 'name,x,y\n"a, b",1.5,2\n"c\nd",-3,4.25\ne,5,6\n',
    "names, no header": "a,1.5,2\nb,-3,4.25\nc,5,6\n",
    "R row names": "x,y\na,1.5,2\nb,-3,4.25\nc,5,6\n",
    "pandas index": ",x,y\n0,1.5,2\n1,-3,4.25\n2,5,6\n",
    "pandas numbers": ",0,1\n0,1.5,2\n1,-3,4.25\n2,5,6\n",
    "id and label": "ID,x,y,label\n7,1.5,2,1\n8,-3,4.25,1\n9,5,6,2\n",
    "total": "name,x,y\na,1.5,2\nb,-3,4.25\nc,5,6\nTotal,3.5,12.25\n",
    "numpy header": "# x y\n1.5 2\n-3 4.25\n5 6\n",
    "years": "land,2019,2020\na,1.5,2\nb,-3,4.25\nc,5,6\n",
    "dates": "day,x,y\n01.02.2024,1.5,2\n02.02.2024,-3,4.25\n03.02.2024,5,6\n",
}
FAULTS = {
    "x,y\n1,2\n3,\n5,6\n": "row 2, column y: the cell is empty",
    "x,y\n1,2\n3\n5,6\n": "row 2, column y: the cell is empty",
    "n,x\na,1\nb,oops\nc,3\n": r"row 2 \('b'\), column x: 'oops'",
    "1,oops\n3,4\n5,6\n": "row 1, column 2: 'oops'",
    "x,y\nNA,NA\n3,4\n5,6\n": "row 1, column x: 'NA'",
    "x,y\n1,2\n3,inf\n": "row 2, column y: 'inf'",
    "x,y\n1,2%\n3,4%\n": "row 1, column y: '2%'",
    'x,y\n1,"2,000"\n3,4\n': "decimals or thousands",
    "x,y\n1,2\n3,4\n5,6,7\n": "row 3 has more than the table's 2 cells",
    "x,y\n1,5,2,5\n3,5,4,5\n": "the header has 2 cells but the rows have 4",
    "x\n1,5\n2,5\n": "decimal commas",
    "x;y\n1.200,5;2\n3,5;4\n": "thousands separator",
    "x;y\n7;2\n3;1.200\n": "row 2, column y: the point in '1.200' .*; write 1,200 or 1200",
    "x;y\n3,5;-1.200\n": "row 1, column y: the point in '-1.200'",
    "day;x\n01.02.2024;950\n02.02.2024;12.500\n": "row 2 .*the point in '12.500'",
    'x,y,n\n1,2,a\n3,4,"b\n5,6,c\n': "row 2 opens a quote",
    "x,y\n": "no rows of numbers",
    "": "no rows of numbers",
}


def read(folder, text, columns=None, name="a.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(folder / name, columns)


@pytest.mark.parametrize("kind", SAME_TABLE)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, kind):
    assert read(tmp_path, SAME_TABLE[kind]).values.tolist() == VALUES


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_is_named(tmp_path, text):
    with pytest.raises(MeanshiftError, match=FAULTS[text]):
        read(tmp_path, text)


@pytest.mark.parametrize("mark", [";", "\t"])
def test_a_late_point_among_decimal_commas_is_refused(tmp_path, mark):
    with pytest.raises(MeanshiftError, match="row 301, column x: the point"):
        read(tmp_path, ("x;y\n" + "1,5;2\n" * 300 + "1.200;2\n").replace(";", mark))


@pytest.mark.parametrize("other", ["1.5", "0.250", ".250", "1234.500", "1.2345", "1.250e2"])
def test_any_other_number_can_show_that_points_mark_decimals(tmp_path, other):
    text = "x;y\n" + "1.200;2\n" * 300 + f"3;{other}\n"
    assert read(tmp_path, text, ["x"]).values[0, 0] == 1.2


def test_points_are_not_doubted_between_commas_or_in_unread_columns(tmp_path):
    assert read(tmp_path, "x,y\n1.200,2\n").values.tolist() == [[1.2, 2]]
    assert read(tmp_path, "x;y\n1.200;2\n", ["y"]).values.tolist() == [[2]]


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
@pytest.mark.parametrize("rows", [1, 9000])
def test_other_encodings_are_refused(tmp_path, encoding, rows):
    with pytest.raises(MeanshiftError, match="UTF-8"):
        read(tmp_path, ("n,x\n" + "a,1\n" * rows + "é,2\n").encode(encoding))


def test_ids_and_labels_are_left_out_unless_asked_for(tmp_path):
    table = read(tmp_path, SAME_TABLE["id and label"])
    assert (table.columns, table.left_out) == (("x", "y"), ("ID", "label"))
    assert table.row_names() == {"ID": ["7", "8", "9"]}
    table = read(tmp_path, SAME_TABLE["id and label"], ["Label", "1-2"])
    assert table.columns == ("label", "ID", "x")
    with pytest.raises(MeanshiftError, match="no column 'z'; the columns are ID, x, y, label"):
        read(tmp_path, SAME_TABLE["id and label"], ["z"])


def test_a_first_column_that_counts_the_rows_names_them(tmp_path):
    table = read(tmp_path, "n,x,y\n" + "".join(f"{i},{i % 3},{i % 5}\n" for i in range(1, 30)))
    assert (table.columns, table.name_column) == (("x", "y"), "n")


def test_a_column_of_fractions_is_data_whatever_its_heading(tmp_path):
    assert read(tmp_path, "index,y\n0.5,2\n0.7,4\n").columns == ("index", "y")


@pytest.mark.parametrize(("width", "n_rows"), [(5, 13), (6, 12)])
def test_a_row_that_counts_from_0_heads_integers_only_if_it_is_long(tmp_path, width, n_rows):
    counting = ",".join(map(str, range(width))) + "\n"
    sevens = ",".join("7" * width) + "\n"
    assert len(read(tmp_path, counting + sevens * 12).values) == n_rows


def test_a_file_name_is_not_a_pattern(tmp_path):
    read(tmp_path, "x\n1\n", name="r1.csv")
    assert read(tmp_path, "x\n2\n", name="[r]*.csv").values.tolist() == [[2]]
    assert read(tmp_path, "x\n3\n", name="it's {a}?.csv").values.tolist() == [[3]]


def test_arrays(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.asfortranarray(VALUES).astype(">f8"))
    assert read_table(path, ["2"]).values.tolist() == [[2], [4.25], [6]]
    for array, message in [
        (np.array([[1, np.nan]]), "row 1, column 2"),
        (np.zeros((2, 2, 2)), "shape"),
        (np.array([{}]), "not a readable"),
    ]:
        np.save(path, array)
        with pytest.raises(MeanshiftError, match=message):
            read_table(path)
