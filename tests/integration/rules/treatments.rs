//! Each `treatAs`, and rank.

use super::assert_verdicts;

#[test]
fn unordered_lists_are_multisets_at_any_depth() {
    assert_verdicts(
        "[{path: spec.a, treatAs: unordered},
          {path: 'spec.a[*].b', treatAs: unordered},
          {path: 'spec.a[*].t', treatAs: volatile}]",
        "spec",
        "
        {a: [1, 2, 2]}                      | {a: [2, 1, 2]}                      | spelling
        {a: [1, 1, 2]}                      | {a: [1, 2, 2]}                      | significant
        {a: [{b: [1, 2]}, {b: [3, 4]}]}     | {a: [{b: [4, 3]}, {b: [2, 1]}]}     | spelling
        {a: [{b: [1, 2]}, {b: [3, 4]}]}     | {a: [{b: [1, 3]}, {b: [2, 4]}]}     | significant
        {a: [{c: [1, 2]}]}                  | {a: [{c: [2, 1]}]}                  | significant
        {a: [{k: 1, t: 1}, {k: 2, t: 1}]}   | {a: [{k: 2, t: 2}, {k: 1, t: 3}]}   | volatile
        {a: [{k: 1, t: 1}, {k: 1}]}         | {a: [{k: 1}, {k: 1, t: 2}]}         | volatile
        {a: []}                             | {}                                  | significant",
    );
}

#[test]
fn spellings_are_read_by_their_rule_or_else_as_they_are() {
    assert_verdicts(
        r#"[{path: spec.q, treatAs: quantity},
          {path: spec.d, treatAs: duration},
          {path: spec.j, treatAs: json},
            {path: 'spec.l[*]', treatAs: delimited, separator: ",", prefix: "--a="},
            {path: 'spec.l[*]', treatAs: delimited, separator: ";", prefix: "--b="}]"#,
        "spec",
        r#"
        {q: 1Gi}                       | {q: 1073741824}                | spelling
        {q: 0.5}                       | {q: 500m}                      | spelling
        {q: 1G}                        | {q: 1Gi}                       | significant
        {q: "9007199254740992"}        | {q: "9007199254740993"}        | significant
        {q: 1K}                        | {q: 1k}                        | significant
        {q: 8Ei}                       | {q: 9Ei}                       | significant
        {d: 90m}                       | {d: 1h30m0s}                   | spelling
        {d: 1d}                        | {d: 24h}                       | significant
        {j: '{"a":1,"b":[2]}'}         | {j: '{ "b": [2], "a": 1 }'}    | spelling
        {j: '[1,2]'}                   | {j: '[2,1]'}                   | significant
        {j: '"\ud800"'}                | {j: '"\udc00"'}                | significant
        {j: '{"a":1'}                  | {j: '{"a": 1'}                 | significant
        {l: ["--a=x,y", "--b=x;y"]}    | {l: ["--a=y,x", "--b=y;x"]}    | spelling
        {l: ["--a=x,x,y"]}             | {l: ["--a=x,y,y"]}             | significant
        {l: ["--c=x,y"]}               | {l: ["--c=y,x"]}               | significant
        {l: ["--a=x"]}                 | {l: ["--b=x"]}                 | significant"#,
    );
}

#[test]
fn volatile_covers_changes_but_not_comings_and_goings() {
    assert_verdicts(
        r#"[{path: spec.v, treatAs: volatile},
          {path: spec.w, treatAs: volatile, tolerance: 5%},
          {path: spec.m, treatAs: volatile, mask: 'try \d+'}]"#,
        "spec",
        r#"
        {v: 1}                         | {v: two}                       | volatile
        {v: {a: 1}}                    | {v: {b: [2]}}                  | volatile
        {v: [1, 2]}                    | {v: [2]}                       | volatile
        {}                             | {v: 1}                         | significant
        {v: 1}                         | {v: null}                      | significant
        {v: "0001-01-01T00:00:00Z"}    | {v: "2026-03-01T10:00:00Z"}    | significant
        {v: 1, x: 1}                   | {v: 2, x: 2}                   | significant
        {w: 100}                       | {w: 105}                       | volatile
        {w: 1Gi}                       | {w: 1050Mi}                    | volatile
        {w: 100}                       | {w: 106}                       | significant
        {w: 0}                         | {w: 1n}                        | significant
        {w: low}                       | {w: high}                      | significant
        {m: "down, try 9"}             | {m: "down, try 10"}            | volatile
        {m: "down, try 9"}             | {m: "up, try 10"}              | significant
        {m: "down, try 9"}             | {m: "down, "}                  | significant
        {m: "a try 1 b"}               | {m: "a  btry 1"}               | significant"#,
    );
}

#[test]
fn a_later_rule_beats_an_earlier_one_and_all_beat_the_built_in_ones() {
    assert_verdicts(
        "[{path: status.early, treatAs: significant}, {path: status.early.a, treatAs: volatile},
          {path: status.late.a, treatAs: volatile}, {path: status.late, treatAs: significant},
          {path: status.stats, treatAs: volatile}, {path: status.stats..code, treatAs: significant},
          {path: status.ranked, treatAs: ordered}, {path: status.addresses, treatAs: unordered},
          {path: status.conditions, treatAs: significant}]",
        "status",
        "
        {early: {a: 1}}                             | {early: {a: 2}}                             | volatile
        {late: {a: 1}}                              | {late: {a: 2}}                              | significant
        {stats: {errors: [{code: 1, at: 1}]}}       | {stats: {errors: [{code: 1, at: 2}], x: 1}} | volatile
        {stats: {errors: [{code: 1}]}}              | {stats: {errors: [{code: 2}]}}              | significant
        {stats: {count: 1}}                         | {stats: {count: 1, errors: [{code: 1}]}}    | significant
        {stats: {errors: [{code: 1}]}}              | {stats: 7}                                  | significant
        {ranked: [1, 2]}                            | {ranked: [2, 1]}                            | significant
        {addresses: [1, 2]}                         | {addresses: [2, 1]}                         | spelling
        {conditions: [{lastTransitionTime: a}]}     | {conditions: [{lastTransitionTime: b}]}     | significant",
    );
}

#[test]
fn a_filter_chooses_items_and_leaving_it_is_significant() {
    assert_verdicts(
        r#"[{path: 'spec.a[?(@.type=="Beat")]', treatAs: volatile}]"#,
        "spec",
        "
        {a: [{type: Beat, v: 1}, {type: Real, v: 1}]} | {a: [{type: Beat, v: 2}, {type: Real, v: 1}]} | volatile
        {a: [{type: Beat, v: 1}, {type: Real, v: 1}]} | {a: [{type: Beat, v: 1}, {type: Real, v: 2}]} | significant
        {a: [{type: Real, v: 1}]}                     | {a: [{type: Beat, v: 1}]}                     | significant
        {a: [{type: Beat, v: 1}]}                     | {a: [{type: Real, v: 1}]}                     | significant
        {a: [{type: Beat, v: 1}]}                     | {a: []}                                       | significant",
    );
}

#[test]
fn lists_nested_too_deep_to_pair_are_compared_by_position() {
    let wrapped =
        |levels, inner: &str| format!("{{a: {}{inner}{}}}", "[".repeat(levels), "]".repeat(levels));
    let long = "x".repeat(9000);
    for (levels, verdict) in [(7, "volatile"), (40, "significant")] {
        let (stored, sent) = (
            wrapped(levels, &format!("[{long}, a]")),
            wrapped(levels, &format!("[a, {long}]")),
        );
        assert_verdicts("[]", "status", &format!("{stored} | {sent} | {verdict}"));
    }
}

#[test]
fn optional_makes_every_way_to_write_nothing_the_same() {
    assert_verdicts(
        "[{path: spec.o, treatAs: optional}, {path: spec.o.inner, treatAs: optional}]",
        "spec",
        "
        {}                 | {o: {}}             | spelling
        {o: []}            | {o: null}           | spelling
        {o: ''}            | {}                  | spelling
        {}                 | {o: {inner: []}}    | spelling
        {}                 | {o: {other: []}}    | significant
        {}                 | {o: 0}              | significant
        {o: [a]}           | {o: []}             | significant
        {}                 | {p: {}}             | significant",
    );
}

#[test]
fn transient_holds_the_move_in_and_never_the_move_out() {
    let table = "
        {phase: Ready}                     | {phase: Busy}                       | volatile
        {phase: Busy}                      | {phase: Pending}                    | volatile
        {n: 1}                             | {n: 1, phase: Busy}                 | volatile
        {phase: Busy}                      | {phase: Ready}                      | significant
        {phase: Busy, n: 1}                | {n: 1}                              | significant
        {phase: Ready}                     | {phase: Failed}                     | significant
        {phase: Ready, message: a}         | {phase: Busy, message: b}           | significant
        {busy: false}                      | {busy: true}                        | volatile
        {conditions: [IDLE]}               | {conditions: [WORK]}                | volatile
        {conditions: [OTHER]}              | {conditions: [OTHER, WORK]}         | volatile
        {conditions: [WORK]}               | {conditions: [IDLE]}                | significant
        {conditions: [OTHER, WORK]}        | {conditions: [OTHER]}               | significant
        {conditions: [OTHER]}              | {conditions: [OTHER, IDLE]}         | significant
        {conditions: [IDLE]}               | {conditions: [{type: Work, status: 'True', n: 1}]}        | significant
        {conditions: [IDLE]}               | {conditions: [{type: Work, status: 'False', reason: b}]}  | significant";
    let table = table
        .replace(
            "IDLE",
            "{type: Work, status: 'False', reason: a, lastTransitionTime: 2020-01-01T00:00:00Z}",
        )
        .replace(
            "WORK",
            "{type: Work, status: 'True', message: b, lastTransitionTime: 2026-03-01T10:00:09Z}",
        )
        .replace("OTHER", "{type: Ready, status: 'True'}");
    assert_verdicts(
        r#"[{path: status.phase, treatAs: transient, values: [Busy, Pending]},
            {path: status.busy, treatAs: transient, values: ["true"]},
            {path: 'status.conditions[?(@.type=="Work")].status', treatAs: transient, values: ["True"]}]"#,
        "status",
        &table,
    );
}

#[test]
fn sticky_keeps_a_field_and_a_parent_that_held_nothing_else() {
    assert_verdicts(
        "[{path: spec.a.s, treatAs: sticky, always: true}, {path: spec.own, treatAs: sticky}]",
        "spec",
        "
        {a: {s: x, b: 1}}      | {a: {b: 1}}            | volatile
        {a: {s: x, b: 1}}      | {a: {s: '', b: 1}}     | volatile
        {a: {s: x}}            | {a: {}}                | volatile
        {a: {s: x}}            | {}                     | volatile
        {a: {s: x, b: 1}}      | {}                     | significant
        {a: {s: x}}            | {a: {s: z}}            | significant
        {a: {}}                | {a: {s: x}}            | significant
        {own: x}               | {}                     | significant",
    );
}

#[test]
fn only_timestamps_leaves_other_values_to_lower_rules() {
    let table = "
        {a: {b: T1}}                  | {a: {b: T2}}                  | volatile
        {a: r1}                       | {a: r2}                       | significant
        {a: T1}                       | {a: soon}                     | significant
        {a: 1772359205}               | {a: 1772359209}               | significant
        {message: 'request id: ID1'}  | {message: 'request id: ID2'}  | volatile";
    let table = table
        .replace("T1", "2026-03-01T10:00:05Z")
        .replace("T2", "2026-03-01T10:00:09Z")
        .replace("ID", "0b6f1c1e-52d3-4a57-9d0e-3f1a6c2b7e0");
    for path in ["status..*", "status"] {
        let rules = format!("[{{path: '{path}', treatAs: volatile, only: timestamps}}]");
        assert_verdicts(&rules, "status", &table);
    }
}
