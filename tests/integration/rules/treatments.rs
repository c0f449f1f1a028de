//! Each `treatAs`, and rank.

use super::assert_verdicts;

#[test]
fn unordered_lists_are_multisets_at_any_depth() {
    assert_verdicts(
        "[{path: spec.a, treatAs: unordered}, {path: 'spec.a[*].b', treatAs: unordered}, {path: 'spec.a[*].t', treatAs: volatile}]",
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
        r#"[{path: spec.q, treatAs: quantity}, {path: spec.d, treatAs: duration}, {path: spec.j, treatAs: json},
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
        r#"[{path: spec.v, treatAs: volatile}, {path: spec.w, treatAs: volatile, tolerance: 5%}, {path: spec.m, treatAs: volatile, mask: 'try \d+'}]"#,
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
            wrapped(levels, &format!("[{long}, 1]")),
            wrapped(levels, &format!("[1, {long}]")),
        );
        assert_verdicts("[]", "status", &format!("{stored} | {sent} | {verdict}"));
    }
}
