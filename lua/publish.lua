#!lua flags=allow-oom
-- Publishes a message. A plain PUBLISH goes to any node of a cluster, and so could overtake the last.
--
-- KEYS[1]  never touched; it picks the node
-- ARGV[1]  channel
-- ARGV[2]  message
-- Reply    how many listeners that node has

return redis.call('PUBLISH', ARGV[1], ARGV[2])
