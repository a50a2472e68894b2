-- The $nth most frequent perception of a $run, with its steps. The count starts at 0, and wraps round at the end.
SELECT perception, sum(count)::BIGINT AS steps, count(*) OVER () AS perceptions
FROM transitions
WHERE run = $run
GROUP BY perception
QUALIFY row_number() OVER (ORDER BY sum(count) DESC, perception) - 1 = $nth % perceptions
