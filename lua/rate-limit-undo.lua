#!lua
-- Takes the newest call out of buyers' logs. In a cluster, an address refuses a call only after its buyer has counted it.
-- rate-limit.lua describes the logs.
--
-- KEYS[1]  the recent logs
-- KEYS[2]  the previous generation of KEYS[1]
-- ARGV[1]  batch id
-- ARGV[2]  the names of the logs, as a JSON list with one name for each call
-- Reply    nothing

local COUNT, ENTRY, ENTRY_BYTES = '<I4', '<dI4', 12
local recent, earlier, batch_id = KEYS[1], KEYS[2], ARGV[1]

local function find(field)
  return redis.call('HGET', recent, field) or redis.call('HGET', earlier, field)
end

if redis.call('EXISTS', recent) == 0 or find(batch_id) then -- the logs are lost, or this batch was sent twice
  return
end
redis.call('HSET', recent, batch_id, '')

for _, name in ipairs(cjson.decode(ARGV[2])) do
  local log = find(name)
  local total, start = struct.unpack(COUNT, log or struct.pack(COUNT, 0))
  if total > 0 then
    local at_ms, count = struct.unpack(ENTRY, log, #log - ENTRY_BYTES + 1)
    local newest = count > 1 and struct.pack(ENTRY, at_ms, count - 1) or ''
    redis.call('HSET', recent, name, struct.pack(COUNT, total - 1) .. string.sub(log, start, -ENTRY_BYTES - 1) .. newest)
  end
end
