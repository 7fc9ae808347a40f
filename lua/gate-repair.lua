#!lua
-- Updates a gate's snapshot to match Postgres, and keeps its claims. A late call is harmless: a newer snapshot is
-- replaced only if the gate had it before the caller read Postgres, which proves it wrong.
--
-- KEYS[1]  the gate (see gate-claim.lua)
-- ARGV[1]  version of the caller's snapshot
-- ARGV[2]  the caller's snapshot
-- ARGV[3]  the version that the gate had before that snapshot was read from Postgres
-- ARGV[4]  how long the gate lasts, in ms
-- Reply    what was found (right, missing, behind or wrong), and the gate's version now

local gate, version = KEYS[1], tonumber(ARGV[1])
local kind = redis.call('TYPE', gate).ok
local stored = kind == 'hash' and redis.call('HMGET', gate, 'version', 'free') or {}
local stored_version = tonumber(stored[1])

local found = 'right'
if kind == 'none' then
  found = 'missing'
elseif not stored_version or not stored[2] then
  found = 'wrong'
elseif stored_version < version then
  found = 'behind'
elseif stored_version == version then
  found = stored[2] == ARGV[2] and 'right' or 'wrong'
elseif stored_version == tonumber(ARGV[3]) then
  found = 'wrong'
end

if found ~= 'right' then
  if kind ~= 'hash' then
    redis.call('DEL', gate)
  end
  redis.call('HSET', gate, 'version', ARGV[1], 'free', ARGV[2])
  stored_version = version
end
redis.call('PEXPIRE', gate, ARGV[4])
return { found, stored_version }
