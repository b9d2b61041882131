import pytest

from tests.source.support import line_of


def widens_a_product(text):
    """Asks the last line. A function that the text leaves open is closed after it."""
    return line_of(text + " @" + "\n}" * (text.count("{") - text.count("}"))).widens_a_product()


@pytest.mark.parametrize(
    "text",
    [
        "size_t at = row * width;",
        "size_t /* bytes */ at = /* of the row */ row * width;",
        'puts("/*");\nsize_t at = row * width;',
        "const unsigned long long at = base + (row + 1) * width;",
        "int64_t at = ids[blockIdx.x] * width;",
        "const int64_t at =\n    row * width + column;",
        "a[(size_t)(row * width)] = 1;",
        "a[static_cast<int64_t>(ids[i] * width)] = 1;",
        "size_t from, at;\nfrom = 0;\nat = row * width;",
        "__device__ size_t start(int row)\n{\n    return row * width;",
        "long start(int row) const { return row * width; }",
        "std::size_t at = base\n    + row * width;",
        "#define AT(r) ((r) * width)\nsize_t at = AT(row);",
        "typedef long long index_t;\nusing offset_t = index_t;\noffset_t at = row * width;",
        "void k(size_t at) {\n    if (n) { int at; }\n    at += row * width;",
    ],
)
def test_a_product_that_is_given_64_bits(text):
    assert widens_a_product(text)


@pytest.mark.parametrize(
    "text",
    [
        "int at = row * width;",
        "size_t value = a[row * width];",
        "size_t n = count; a[row * width] = n;",
        "size_t* start = table + row * width;",
        "a[(size_t)(column) + row * width] = 1;",
        "__global__ void k(size_t n, int w) { a[row * w] = 1; }",
        "size_t n;\nint at;\nat = row * width;",
        "size_t other() { return 1; }\nint start(size_t row)\n{\n    return row * width;",
        "size_t* start(int row) { return table + row * width; }",
        "",
        "int at = row * width; /* on the host: size_t total = height * width */",
        "int at = row * width; /* on the host:\n size_t total = height * width */",
        "int at;\n/* once\n size_t at;\n */\nat = row * width;",
        "/* on the host:\nsize_t total = height * width */ int at = row * width;",
        "long double area = row * width;",
        "size_t n = count, *at = table + row * width;",
        "size_t at = first + *next;",
        'a[row * width] = 0; puts("size_t at = row * width");',
    ],
)
def test_a_product_that_is_not(text):
    assert not widens_a_product(text)
