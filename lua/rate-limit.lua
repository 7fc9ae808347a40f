#!lua
-- Counts calls in a sliding window, by buyer and by address, and reserves a slot for each that fits both.
-- A call that is refused counts against neither, so one noisy buyer cannot use up an address.
--
-- KEYS     two per call. The buyer's log: a string of entries, oldest first, each a time and a call id.
--          The address's counts, a hash by second; or the log again, for a call with no address.
-- ARGV[1]  window, in ms
-- ARGV[2]  calls allowed in the window to a buyer
-- ARGV[3]  and to an address
-- ARGV[4]  the batch's id, 8 characters; with the call's place in the batch it makes the call id
-- Reply    a JSON list with a number per call: 0 if it fits, or else the wait in ms, negative if it is the address's

local TIME_WIDTH, ENTRY_WIDTH = 13, 24
local window_ms, per_buyer, per_address, batch_id = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), ARGV[4]
local time = redis.call('TIME')
local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
local stamp = string.format('%013d', now_ms)

local function time_at(log, start)
  return tonumber(string.sub(log, start, start + TIME_WIDTH - 1))
end

local function read_log(key)
  local log, start = redis.call('GET', key) or '', 1
  while start < #log and time_at(log, start) + window_ms <= now_ms do
    start = start + ENTRY_WIDTH
  end
  return string.sub(log, start)
end

local addresses = {}

local function read_address(key)
  if not addresses[key] then
    local address, fields = { calls = 0, added = 0, wait_ms = window_ms + 1000 }, redis.call('HGETALL', key)
    for i = 1, #fields, 2 do
      local left_ms = (fields[i] + 1) * 1000 + window_ms - now_ms
      if left_ms > 0 then
        address.calls, address.wait_ms = address.calls + fields[i + 1], math.min(address.wait_ms, left_ms)
      else
        redis.call('HDEL', key, fields[i])
      end
    end
    addresses[key] = address
  end
  return addresses[key]
end

local function count(place, log_key, address_key)
  local log, call_id = read_log(log_key), batch_id .. string.format('%03x', place)
  if string.find(log, call_id, 1, true) then -- this batch was sent twice
    return 0
  end
  if #log / ENTRY_WIDTH >= per_buyer then
    return time_at(log, 1) + window_ms - now_ms
  end
  if address_key ~= log_key then
    local address = read_address(address_key)
    if address.calls + address.added >= per_address then
      return -address.wait_ms
    end
    address.added = address.added + 1
  end
  redis.call('SET', log_key, log .. stamp .. call_id, 'PX', window_ms)
  return 0
end

local reply = {}
for i = 1, #KEYS, 2 do
  reply[#reply + 1] = count((i + 1) / 2, KEYS[i], KEYS[i + 1])
end
for key, address in pairs(addresses) do
  if address.added > 0 then
    redis.call('HINCRBY', key, time[1], address.added)
    redis.call('PEXPIRE', key, window_ms + 1000)
  end
end
return cjson.encode(reply)
