#!lua flags=allow-oom
-- Drops a batch's claims and, in the same step, installs the counts that its commit left behind.
--
-- KEYS[1]  the gate (see gate-claim.lua)
-- ARGV[1]  version of the caller's snapshot
-- ARGV[2]  the caller's snapshot; used if the gate's is older
-- ARGV[3]  batch id
-- Reply    nothing

local version = redis.call('HGET', KEYS[1], 'version')
if version and tonumber(version) < tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'version', ARGV[1], 'free', ARGV[2])
end
redis.call('HDEL', KEYS[1], 'claim:' .. ARGV[3])
