//! Every refusal points at the place and gives the remedy.

use fanq_filter::Syntax;

use crate::{cases, refusal};

/// The filter, with the place between « and », and part of the remedy.
const MISTAKES: &[(&str, &str)] = &[
    (r#"«region» = "eu""#, "starts with a colon: :region"),
    (":region = «eu»", r#"quotes: "eu""#),
    (r#":region «==» "eu""#, "use ="),
    (":a «&&» :b", "use AND"),
    (":name = «“»Bob”", "straight quotes"),
    (r#":name = «"Bob»"#, r#"close it with ""#),
    ("«(»:a OR :b", "close it with )"),
    (":a AND«»", "write a condition"),
    (":a «:b»", "AND or OR"),
    (r#":name > «"Bob"»"#, "without quotes, such as 40"),
    ("hasPrefix(:name«)»", r#"hasPrefix(:key, "text")"#),
    ("hasPrefix(:name, «4»)", r#"quotes: "4""#),
    (r#"«startsWith»(:name, "B")"#, "write hasPrefix("),
    (r#"«:content.type» = "x""#, r#"quotes: :"content.type""#),
    ("«:1st»", r#"quotes: :"1st""#),
    ("«@reply-to» = 'x'", "are @message-id, @correlation-id, @routing-key, @type, @content-type"),
    ("«@messageId» = 'x'", "write @message-id;"),
    ("hasPrefix(«@key», 'x')", "@priority, @channel"),
    ("«:@type» = 'x'", r#"write @type, or :"@type" for an attribute"#),
    (":a = «@type»", "compare with a literal"),
    (":a = «ann@type»", r#"quotes: "ann@type""#),
    (":a = «:b»", "compare with a literal"),
    (":tag IN «()»", "at least one value"),
    (r#":a = "«\q»""#, r"write \\"),
    (":a «||» :b", "use OR"),
    ("«!»:a", "use NOT"),
    (":a «<>» 1", "use !="),
    (":a «=>» 1", "use >="),
    (r#":a = «"x”»"#, "not a curly one"),
    (r#":a = «\»"x\""#, "escaped twice"),
    (":a«\u{a0}»= 1", "plain space"),
    ("«\u{feff}»:a", "UTF-8 without one"),
    (":a«\u{200b}»", "remove it"),
    (":a «\u{1b}»[2J", "remove it"),
    (":a > «−»1", "plain hyphen"),
    (":a AND\r\n  :b «==» 1\r\n", "use ="),
    (":a OR«»\n", "write a condition"),
    (":city = \"東京\" «:b»", "AND or OR"),
    ("«true»", "an empty filter matches everything"),
    (":ok = «True»", r#"as text: "true""#),
    (":a = «null»", "NOT :key"),
    (":a «IS» NULL", "NOT :key"),
    ("«exists»(:a)", "NOT :key"),
    (":a «LIKE» 'x%'", "hasPrefix"),
    (":a «NOT» IN (1)", "NOT :a IN"),
    (":a «BETWEEN» 1 AND 2", ">= 1 AND"),
    (":a «contains» 'x'", "write contains("),
    (":a «'x'»", "write :a = 'x'"),
    (":a > 1 «<» 5", "its own attribute"),
    ("«'eu'» = :region", "attribute first"),
    (":day = «2026-01-31»", r#""2026-01-31""#),
    (":a =«»", "text in quotes"),
    ("«:» a", "straight after the colon"),
    ("«:größe»", r#":"größe""#),
    (":a«)»", "add its ("),
    ("(«)»", "write a condition"),
    (":a IN «[»1]", "in parentheses"),
    (":a IN (1 «2»)", "commas between"),
    (":a IN (1«,»)", "remove it"),
    ("«hasprefix»(:a, 'x')", "write hasPrefix("),
    ("«hasSufix»(:a, 'x')", "write hasSuffix("),
    ("«ends_with»(:a, 'x')", "write hasSuffix("),
    ("«lower»(:a) = 'x'", "hasSuffix or contains"),
    ("hasPrefix(«a», 'x')", "colon: :a"),
    ("hasPrefix(:a, 'x'«,» 'y')", r#"hasPrefix(:key, "text")"#),
    (":a = «1e10000»", "exponents within"),
    (":a = «1.00000000000000000000000000000000000001»", "38 significant digits"),
];

fn unmarked(marked: &str) -> String {
    marked.replace(['«', '»'], "")
}

#[test]
fn a_mistake_is_shown_at_its_place_with_its_remedy() {
    for (marked, remedy) in MISTAKES {
        let mut source = unmarked(marked);
        let error = refusal(&source, Syntax::default());
        source.insert(error.span().end, '»');
        source.insert(error.span().start, '«');
        assert_eq!(source, *marked, "{error}");

        let column = marked.chars().take_while(|&c| c != '«').fold(1, |column, c| match c {
            '\n' => 1,
            _ => column + 1,
        });
        let line = error.to_string();
        let (_, advice) = line.split_once(&format!("column {column}; ")).expect(&line);
        assert!(advice.contains(remedy), "{line}");
    }
}

#[test]
fn every_error_in_the_table_is_among_the_mistakes() {
    for [source, ..] in cases::rows().filter(|row| row[2] == "error") {
        assert!(MISTAKES.iter().any(|(marked, _)| unmarked(marked) == source), "{source}");
    }
}

#[test]
fn diagnostics_read_well() {
    let long = format!("{0} :b == 1 OR {0} :c", ":a OR ".repeat(15));
    let too_long = format!(":a = '{}'", "x".repeat(1000));
    let sources = MISTAKES.iter().map(|(marked, _)| unmarked(marked)).chain([long, too_long]);
    let rendered: Vec<_> = sources.map(|s| refusal(&s, Syntax::default()).render()).collect();
    insta::assert_snapshot!(rendered.join("\n\n"));
}
