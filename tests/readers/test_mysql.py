import pytest

from modelgate.readers.mysql import local_time

TIMESTAMPS = [("scores", "t"), ("orders", "d")]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("SELECT * FROM scores WHERE DATE(t) = '2027-01-01'", "t"),
        ("SELECT * FROM Scores s WHERE s.T >= '2027-01-01';", "s.T"),
        ("SELECT HOUR(t) AS h FROM scores", "t"),
        ("SELECT * FROM (SELECT t AS made FROM scores) s WHERE made > '2027-01-01'", "made"),
        ("SELECT * FROM scores WHERE d > NOW() - INTERVAL 1 DAY", "NOW()"),
        ("SELECT * FROM scores WHERE d = CURDATE()", "CURRENT_DATE"),
        ("SELECT * FROM scores WHERE d > CURRENT_TIMESTAMP", "CURRENT_TIMESTAMP()"),
        ("SELECT FROM_UNIXTIME(n) FROM scores", "FROM_UNIXTIME(n)"),
        ("SELECT t, t AS u FROM scores WHERE t IS NOT NULL AND d > '2027-01-01' ORDER BY t", None),
        ("SELECT * FROM scores WHERE DATE(CONVERT_TZ(t, '+00:00', @@global.time_zone)) = '2027-01-01'", None),
        ("SELECT * FROM scores WHERE d > UTC_TIMESTAMP()", None),
        ("SELECT * FROM scores WHERE t >= NOW() - INTERVAL 7 DAY", None),
        ("scores", None),
    ],
)
def test_what_depends_on_the_sessions_zone(query, found):
    assert local_time(query, TIMESTAMPS) == found
