-- The perceptions at which the $run acted in training, with the most frequent first.
SELECT perception, sum(count)::BIGINT AS steps
FROM transitions
WHERE run = $run
GROUP BY perception
ORDER BY steps DESC, perception
