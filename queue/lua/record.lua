-- A record is one JSON string. Scripts load it, change its causes or its lease, and settle it:
-- settle derives the ticket, the timer and the indexes from the rest.

local RECORD = {
  app = 'string',
  causes = 'table',       -- by reason: what the next task is for
  taken = 'table',        -- the causes of the running task
  ticket = 'string',      -- the one ticket that counts
  lane = 'string',        -- that ticket's
  since = 'number',       -- when it became runnable, or began to run
  timer = 'number',       -- when it is due, while parked
  front = 'boolean',      -- its next ticket goes to the front of the lane
  deferred = 'number',    -- a claim put it off until then
  token = 'string',       -- the running attempt
  owner = 'string',       -- its worker's ID,
  worker = 'string',      -- name
  generation = 'string',  -- and generation
  forgotten = 'boolean',  -- the running task's result is not wanted
  failures = 'number',
  failedBy = 'string',    -- the ID of the last worker to fail
  shared = 'boolean',     -- more than one worker has failed
  declined = 'number',    -- how often failedBy has left the retry to its peers
  crashes = 'number',
  crashed = 'string',     -- the token of the last lease to expire,
  crashedAt = 'number',   -- and when
  quarantine = 'number',  -- nothing runs until then
  memo = 'string',
  waiting = 'string',
  last = 'string',        -- the last run, opaque here
}

local CAUSE = {
  detail = 'string',
  at = 'string',          -- microseconds
  lane = 'string',
  due = 'number',
  subjects = 'table',     -- subject to version; set only while Result.Seen could cancel the cause
  traces = 'string',      -- trace contexts, opaque here, with spaces between them
}

local MAX_TRACES = 8      -- for one cause

-- conforms checks a decoded value against one of the tables above, and drops unknown fields.
local function conforms(value, schema)
  if type(value) ~= 'table' then return false end
  for name, field in pairs(value) do
    if not schema[name] then
      value[name] = nil
    elseif type(field) ~= schema[name] then
      return false
    elseif schema[name] == 'number' and not (field >= 0 and field < 1e14 and field % 1 == 0) then
      return false
    end
  end
  return true
end

local function validCauses(causes)
  for reason, cause in pairs(causes) do
    if type(reason) ~= 'string' or not conforms(cause, CAUSE) then return false end
    if not (cause.detail and cause.due and RANK[cause.lane] and cause.at) then return false end
    if #cause.at > 17 or not string.match(cause.at, '^[1-9]%d*$') then return false end
    for subject, version in pairs(cause.subjects or {}) do
      if type(subject) ~= 'string' or type(version) ~= 'string' then return false end
    end
  end
  return true
end

local function valid(record, app)
  return conforms(record, RECORD) and record.app == app
      and record.causes and validCauses(record.causes) and validCauses(record.taken or {})
      and (not record.ticket or (RANK[record.lane] and record.since))
      and (not record.token or (record.taken and record.owner and RANK[record.lane]))
      and (record.quarantine or 0) <= now + MAX_QUARANTINE and (record.deferred or 0) <= HORIZON
end

local function newCause(detail, lane, due, trace)
  return { detail = detail, at = nowMicros, lane = lane, due = due, traces = trace }
end

local function mergeTraces(old, new)
  if not (old and new) then return old or new end
  local list, listed = {}, {}
  for trace in string.gmatch(old .. ' ' .. new, '%S+') do
    if not listed[trace] then list[#list + 1], listed[trace] = trace, true end
  end
  return table.concat(list, ' ', math.max(#list - MAX_TRACES + 1, 1))
end

-- addCause merges two causes with one reason: the later text, the earlier time, the better lane.
local function addCause(record, reason, cause)
  local old = record.causes[reason]
  if old then
    if tonumber(old.at) > tonumber(cause.at) then cause.detail, cause.at = old.detail, old.at end
    local oldDue, due = math.max(old.due, now), math.max(cause.due, now)
    if oldDue < due or (oldDue == due and RANK[old.lane] < RANK[cause.lane]) then cause.lane = old.lane end
    cause.due, cause.traces = math.min(old.due, cause.due), mergeTraces(old.traces, cause.traces)
  end
  record.causes[reason] = cause
end

-- giveBack returns the running task's causes to the record.
local function giveBack(record, due, lane)
  for reason, cause in pairs(record.taken) do
    cause.due, cause.lane, cause.subjects = due, lane, nil
    addCause(record, reason, cause)
  end
end

local function release(record)
  record.token, record.owner, record.worker, record.generation = nil, nil, nil, nil
  record.taken, record.ticket, record.lane, record.since, record.forgotten = nil, nil, nil, nil, nil
  redis.call('ZREM', LEASES, record.app)
end

-- dropTicket ends a record's wait in its lane, without touching the ticket itself.
local function dropTicket(record)
  redis.call('ZREM', runnableKey(record.lane), record.app)
  record.ticket = nil
end

-- plan returns the reason of the most urgent cause that is due, or else the time at which one is.
local function plan(record)
  local notBefore = math.max(record.quarantine or 0, record.deferred or 0)
  local best, earliest
  for reason, cause in pairs(record.causes) do
    local due = math.max(cause.due, notBefore)
    if due > now then
      earliest = math.min(earliest or due, due)
    elseif not best or RANK[cause.lane] < RANK[record.causes[best].lane] then
      best = reason
    end
  end
  return best, not best and earliest or nil
end

local function setTimer(record, due)
  if due then
    local changed = redis.call('ZADD', TIMERS, 'CH', due, record.app) == 1
    -- Each process learns of a distant timer from its next sweep, which is at most three beats away.
    if changed and due < now + 4 * BEAT and redis.call('ZRANK', TIMERS, record.app) == 0 then
      redis.call('PUBLISH', WAKE, 'timer')
    end
  elseif record.timer then
    redis.call('ZREM', TIMERS, record.app)
  end
  record.timer = due
end

-- setTicket leaves the record with a live ticket in the lane of the given cause, or with none.
local function setTicket(record, reason)
  local cause = reason and record.causes[reason]
  if record.ticket then
    local state = ticketState(record.lane, record.ticket)
    local lost = state ~= 'pending' and state ~= 'active'
    if lost then repaired('ticket') end
    -- An active ticket is about to be claimed, which beats any lane.
    if lost or not cause or (state == 'pending' and RANK[cause.lane] < RANK[record.lane]) then
      withdrawTicket(record.lane, record.ticket)
      dropTicket(record)
      if lost then record.since = nil end
    end
  end
  if not cause then
    record.lane, record.since = nil, nil
    return
  end
  if not record.ticket then
    record.ticket = issueTicket(cause.lane, record.app, reason, cause.detail, record.front)
    record.lane, record.since = cause.lane, record.since or now
    record.front, record.deferred, record.quarantine = nil, nil, nil
  end
  redis.call('ZADD', runnableKey(record.lane), record.since, record.app)
end

local function settle(record)
  if record.token then
    redis.call('ZADD', LEASES, 'NX', now + LEASE, record.app)
  else
    local reason, due = plan(record)
    setTicket(record, reason)
    setTimer(record, due)
  end
  if record.token or next(record.causes) then
    redis.call('SET', recordKey(record.app), cjson.encode(record))
  else
    redis.call('SET', recordKey(record.app), cjson.encode(record), 'PX', IDLE_TTL)
  end
end

-- load returns the record of app, a new one if need be. If the old one is damaged, or missing
-- though an index names it, its causes are unknown: a task is run to be safe, but only after a
-- lease that someone may hold has run out.
local function load(app, indexed)
  local text = redis.pcall('GET', recordKey(app))
  if type(text) == 'string' then
    local ok, record = pcall(cjson.decode, text)
    if ok and valid(record, app) then return record end
  end
  local record = { app = app, causes = {} }
  local leased = redis.call('ZSCORE', LEASES, app)
  if not (text or indexed or leased) then return record end

  repaired('record')
  record.causes.repair = newCause('the record in the queue was damaged', 'refresh', now)
  redis.call('ZREM', TIMERS, app)
  for _, lane in ipairs(LANES) do redis.call('ZREM', runnableKey(lane), app) end
  if leased then
    record.token, record.owner, record.lane, record.taken = 'unknown', 'unknown', 'refresh', {}
  end
  settle(record)
  return record
end

-- covers reports whether having seen one version of a subject makes another uninteresting.
local function covers(seen, version)
  if seen == version then return true end
  local a, b = string.match(seen, '^0*(%d+)$'), string.match(version, '^0*(%d+)$')
  return a ~= nil and b ~= nil and (#a > #b or (#a == #b and a >= b))
end

