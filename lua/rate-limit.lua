#!lua
-- Counts calls in a sliding window, by buyer and by address, and reserves a slot for each that fits both.
-- A refused call counts against neither, so one buyer cannot use up the limit of a shared address.
--
-- All logs of a shard share two hashes, so a batch of any size needs only a few commands. A log is a total of calls,
-- followed by entries, oldest first: a time, and the calls made then. An address's times are rounded up to the second.
--
-- KEYS[1]  the logs written since the time in its field `since`, and the reply to each batch, under its id
-- KEYS[2]  the previous generation of KEYS[1]
-- ARGV[1]  window, in ms
-- ARGV[2]  calls allowed in the window to a buyer
-- ARGV[3]  calls allowed in the window to an address
-- ARGV[4]  batch id
-- ARGV[5]  the calls, [[name of the buyer's log or '', name of the address's or '']]
-- Reply    a JSON list with a number per call: 0 if allowed, or else the wait in ms (negative for the address's limit)

local COUNT, ENTRY, ENTRY_BYTES = '<I4', '<dI4', 12
local recent, earlier = KEYS[1], KEYS[2]
local window_ms, per_buyer, per_address, batch_id = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local pack, unpack_from, sub = struct.pack, struct.unpack, string.sub
local time = redis.call('TIME')
local now_ms, second_ms = time[1] * 1000 + math.floor(time[2] / 1000), (time[1] + 1) * 1000

local generation_ms = window_ms + 1000
local since_ms = tonumber(redis.call('HGET', recent, 'since'))
if not since_ms or since_ms + generation_ms <= now_ms then
  if since_ms then
    redis.call('UNLINK', earlier)
    redis.call('RENAME', recent, earlier)
  end
  redis.call('HSET', recent, 'since', now_ms)
  redis.call('PEXPIRE', recent, 3 * generation_ms)
end

local calls, names = cjson.decode(ARGV[5]), { batch_id }
for i, call in ipairs(calls) do
  names[2 * i], names[2 * i + 1] = call[1], call[2]
end
local stored, stored_earlier = redis.call('HMGET', recent, unpack(names)), redis.call('HMGET', earlier, unpack(names))
if stored[1] or stored_earlier[1] then -- this batch was sent twice
  return stored[1] or stored_earlier[1]
end

local written = {}

-- Returns the total and the entries that are still in the window.
local function read(index)
  local log = written[names[index]] or stored[index] or stored_earlier[index]
  if not log then
    return 0, ''
  end
  local total, start = unpack_from(COUNT, log)
  while start < #log do
    local at_ms, count, after = unpack_from(ENTRY, log, start)
    if at_ms + window_ms > now_ms then
      break
    end
    total, start = total - count, after
  end
  return total, sub(log, start)
end

local function add(index, total, entries, at_ms)
  local count = 1
  if total > 0 then
    local last_ms, last_count = unpack_from(ENTRY, entries, #entries - ENTRY_BYTES + 1)
    if last_ms == at_ms then
      count, entries = last_count + 1, sub(entries, 1, -ENTRY_BYTES - 1)
    end
  end
  written[names[index]] = pack(COUNT, total + 1) .. entries .. pack(ENTRY, at_ms, count)
end

local function wait_ms(entries)
  return unpack_from(ENTRY, entries) + window_ms - now_ms
end

local function count(buyer, address)
  local buyer_total, buyer_entries = read(buyer)
  if buyer_total >= per_buyer then
    return wait_ms(buyer_entries)
  end
  if names[address] ~= '' then
    local total, entries = read(address)
    if total >= per_address then
      return -wait_ms(entries)
    end
    add(address, total, entries, second_ms)
  end
  if names[buyer] ~= '' then
    add(buyer, buyer_total, buyer_entries, now_ms)
  end
  return 0
end

local waits = {}
for i = 1, #calls do
  waits[i] = count(2 * i, 2 * i + 1)
end
local reply = cjson.encode(waits)
local fields, size = { batch_id, reply }, 2
for name, log in pairs(written) do
  fields[size + 1], fields[size + 2], size = name, log, size + 2
end
redis.call('HSET', recent, unpack(fields))
return reply
