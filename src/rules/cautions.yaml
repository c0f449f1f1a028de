# What field names and values say about whether a rule is safe. Only suggestions and `top` read
# this: it decides no verdict. Names match in any letter case, with or without punctuation.

# Whole keys. A program reads everything under them as the very text it is, in that order.
verbatim: [env, envFrom, args, command]

# Endings of keys. Selectors act on what is under them.
labels: [labels, selector]

# Endings of keys. Holding a change under them would keep a rollout from starting.
podTemplates: [template, templates, podSpec, containers]

# Endings of the names of lists in which the first match wins, the first item is the primary, or
# the items run in turn. The names in the catalog's `meaningful-order` count too.
orderedLists: [
  containers, rules, routes, http, tcp, tls, paths, matches, filters, middlewares, patches,
  transforms, relabelings, pipeline, tasks, hooks, plugins, processors, sources, valuesFrom,
  valueFiles, mirrors, endpoints, cidrs, ipFamilies, egress, dnsNames,
]

# Endings of keys whose empty value turns something on. An empty selector selects everything.
meaningfulWhenEmpty: [selector, emptyDir, selfSigned, ingress, egress]

# Parts of the names of values that others wait for or act on, however often they change.
neverHeld: [replica, generation, restart, password, secret, certificate]

# Parts of the names of numbers that say how much is working.
healthCounts: [ready, available, desired, succeeded, healthy]

# The next three lists give way to a hot loop, in which nobody can be acting on each value.

# Parts of the names of values that others usually act on.
actedOn: [revision, version, checksum, hash, token]

# Parts of the names of times that trigger, schedule or limit work.
drivingTimes: [
  reload, rollout, deploy, rotat, renew, expir, deadline, notAfter, notBefore, until, next,
  schedul, handled, delet, start, complet, finish, fail, modified, acquire, lease, leader, lock,
  scale, backup,
]

# Parts of the names of numbers that count or name things.
exactNumbers: [
  active, fail, scheduled, updated, port, code, index, allowed, pods, nodes, members, instances,
  capacity, allocat, hard, used,
]

# Parts of the names of fields that one side sets to ask for work, and the other may remove.
requests: [request, trigger, force, refresh, finalizer]

# Parts of the names of numbers that a counter works its way up to.
goals: [completions, total, target, desired, goal, expected, replicas]

# Parts of the names of numbers that measure progress by themselves.
progress: [percent, progress]

# Whole words in a phase, a reason or a condition's type. Other words that end in "ing" lean
# towards busy, and those that end in "ed" towards settled.
busy: [
  busy, progress, progressing, pending, unknown, reconciling, syncing, updating, working,
  processing, lock, locked, started, queued, scheduled, requested, dirty, stale, init, new,
  underway, inflight,
]
settled: [
  ready, available, done, idle, ok, healthy, success, successful, succeeded, complete, completed,
  finished, synced, reconciled, stable, steady, current, clean, valid, good, normal, bound, online,
]
failed: [
  failed, failure, failing, error, errored, degraded, stalled, unhealthy, unavailable, invalid,
  lost, down, offline, broken, missing, unreachable, timeout, denied, warning,
]
# These can be either: a job runs while it is busy, and a server while it is settled.
neutral: [running, serving, listening, watching, waiting, sleeping, passing, resting, nothing]
