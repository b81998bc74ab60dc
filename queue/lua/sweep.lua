-- Fires timers and takes back expired leases. Once a beat, whichever process comes first also
-- checks keys and tickets and tidies up.

local BATCH = 250
local TICKETS_CHECKED = 100 -- at the head of each lane

-- loadIndexed returns nil for a member of an index that has no record and no plausible name.
local function loadIndexed(index, app)
  if not string.match(app, '^[ -~]+$') and redis.call('EXISTS', recordKey(app)) == 0 then
    redis.call('ZREM', index, app)
    return nil
  end
  return load(app, true)
end

local function due(index, from, to)
  local apps = redis.call('ZRANGEBYSCORE', index, from, to, 'LIMIT', 0, BATCH)
  if #apps == BATCH then reply.more = true end
  return apps
end

local function listQuarantined(record)
  mend(QUARANTINED, 'zset')
  redis.call('ZREMRANGEBYSCORE', QUARANTINED, '-inf', now)
  redis.call('ZADD', QUARANTINED, record.quarantine, record.app)
  redis.call('PEXPIRE', QUARANTINED, MAX_QUARANTINE)
end

local function expire(record)
  local lost = { worker = record.worker }
  -- A lease from before a new generation says nothing about the Application.
  if record.generation == reply.generation then
    record.crashes, record.crashed, record.crashedAt = (record.crashes or 0) + 1, record.token, now
    if record.crashes >= QUARANTINE_AFTER then
      lost.quarantine = math.min(3 * LEASE * 2 ^ (record.crashes - QUARANTINE_AFTER), MAX_QUARANTINE)
      record.quarantine = now + lost.quarantine
      listQuarantined(record)
    end
  end
  lost.crashes = record.crashes
  reply.lost = reply.lost or {}
  reply.lost[record.app], reply.expired = lost, (reply.expired or 0) + 1
  giveBack(record, now, record.lane)
  record.front = true
end

local function expireLeases(from, to)
  for _, app in ipairs(due(LEASES, from, to)) do
    local record = loadIndexed(LEASES, app)
    if record then
      redis.call('ZREM', LEASES, app)
      if record.token then
        expire(record)
        release(record)
      end
      settle(record)
    end
  end
end

local function fireTimers()
  for _, app in ipairs(due(TIMERS, '-inf', now)) do
    local record = loadIndexed(TIMERS, app)
    if record then
      redis.call('ZREM', TIMERS, app)
      reply.fired = true
      settle(record)
    end
  end
end

-- Whatever a damaged index held is lost, which is what a new generation announces.
local function mendKeys()
  local leases, timers = mend(LEASES, 'zset'), mend(TIMERS, 'zset')
  local lost = leases or timers
  for _, lane in ipairs(LANES) do
    lost = mend(runnableKey(lane), 'zset') or lost
  end
  mend(WORKERS, 'hash')
  mend(PRESENT, 'zset')
  mend(WILLING, 'zset')
  mendAsynqKeys()
  if lost then newGeneration('an index of the queue was damaged') end
end

-- An active ticket with no lease behind it on two checks running has lost its worker.
local function checkActiveTicket(lane, id)
  local app, idle = readActiveTicket(lane, id)
  local record = app and load(app)
  local current = record and record.ticket == id
  if current and record.token then return end
  if record and not idle then return markTicketIdle(lane, id) end
  deleteActiveTicket(lane, id)
  if current then
    record.front = true
    settle(record)
  end
end

-- Lanes are first in, first out, so an Application whose ticket is gone comes to the head of the
-- index by the time that its turn would have come. It is enough to look there.
local function checkWaitingTickets(lane)
  local index = runnableKey(lane)
  local unlisted = not hasPendingTickets(lane)
  local replaced = 0
  for _, app in ipairs(redis.call('ZRANGE', index, 0, TICKETS_CHECKED - 1)) do
    local record = loadIndexed(index, app)
    if record then
      local waiting = not record.token and record.ticket and record.lane == lane
      local state = waiting and ticketState(lane, record.ticket)
      if state == 'pending' and unlisted then
        deleteTicket(lane, record.ticket)
        state = 'missing'
      end
      if state ~= 'pending' and state ~= 'active' then
        redis.call('ZREM', index, app)
        settle(record)
        replaced = replaced + 1
      end
    end
  end
  return replaced == TICKETS_CHECKED
end

local function dropAbsentWorkers()
  for _, id in ipairs(due(PRESENT, '-inf', now)) do
    redis.call('HDEL', WORKERS, id)
    redis.call('ZREM', PRESENT, id)
    redis.call('ZREM', WILLING, id)
  end
end

local function check()
  mendKeys()
  local unfinished = false
  for _, lane in ipairs(LANES) do
    for _, id in ipairs(oldestActiveTickets(lane, BATCH)) do checkActiveTicket(lane, id) end
    unfinished = checkWaitingTickets(lane) or unfinished
    trimArchive(lane)
  end
  expireLeases(HORIZON, '+inf')
  dropAbsentWorkers()
  redis.call('HSET', GENERATION, 'checked', unfinished and 0 or now)
  reply.more = reply.more or unfinished
end

local function untilFirst(index)
  local first = tonumber(redis.call('ZRANGE', index, 0, 0, 'WITHSCORES')[2])
  return first and math.ceil(math.max(math.min(first - now, LEASE), 0)) or LEASE
end

local checked = tonumber(redis.call('HGET', GENERATION, 'checked')) or 0
-- Processes come a beat apart, give or take a moment.
if not (checked <= now and checked > now - BEAT + BRIEF) then check() end
expireLeases('-inf', now)
fireTimers()
reply.next = math.min(untilFirst(TIMERS), untilFirst(LEASES))
return cjson.encode(reply)
