//! How each type of value reads as a number and as text.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use fanq_filter::Value::{self, Bool, Decimal, Float, Float32, Integer, Opaque, Unsigned};
use proptest::prelude::*;

use crate::{filter, text};

/// How `value` compares with the number `literal`, as the operators report it.
fn order(value: Value, literal: &str) -> Option<Ordering> {
    let holds = |operator| filter(&format!(":v {operator} {literal}")).matches(&[("v", value)]);
    match ["<", "=", ">"].map(holds) {
        [true, false, false] => Some(Less),
        [false, true, false] => Some(Equal),
        [false, false, true] => Some(Greater),
        [false, false, false] => None,
        several => panic!("{value:?} against {literal}: {several:?}"),
    }
}

#[test]
fn numbers_compare_without_rounding() {
    let cases = [
        (Unsigned(u64::MAX), Equal, "18446744073709551615"),
        (Unsigned(u64::MAX), Less, "18446744073709551616"),
        (Integer(i64::MIN), Greater, "-9223372036854775809"),
        (Integer(9007199254740993), Equal, "9.007199254740993e15"),
        (Integer(9007199254740993), Less, "9007199254740993.5"),
        (Float(9007199254740992.0), Less, "9007199254740993"),
        (Float(2f64.powi(63)), Equal, "9223372036854775808"),
        (Float(2f64.powi(64)), Equal, "18446744073709551616"),
        (Float(19.99), Equal, "19.99"),
        (Float32(19.99), Equal, "19.99"),
        (Float(1e300), Equal, "1e300"),
        (Float(-0.0), Equal, "0"),
        (Float(5e-324), Greater, "0"),
        (Decimal { scale: 2, value: -1999 }, Equal, "-19.990"),
        (Decimal { scale: 255, value: 1 }, Equal, "1e-255"),
        (text("+5"), Equal, "5."),
        (text("5."), Equal, "+5"),
        (text(".5"), Equal, "0.5"),
        (text("0.005E+2"), Equal, ".5"),
        (text("1e400"), Less, "1e401"),
        (text("99e99999999999999999999"), Greater, "1e9999"),
        (text("-.01e-99999999999999999999"), Less, "0"),
        (text("0e99999999999999999999"), Equal, "0"),
        (text("1.0000000000000000000000000000000000000000001"), Greater, "1"),
        (text("1.0000000000000000000000000000000000000000000"), Equal, "1"),
    ];
    for (value, expected, literal) in cases {
        assert_eq!(order(value, literal), Some(expected), "{value:?} against {literal}");
    }
}

#[test]
fn what_is_no_number_has_no_order() {
    let texts = [".", "-", "+-1", "1e", "1e+", "e1", "1.2.3", "0x10", "1_000", "1,5", "1 ", "١"];
    let others = [Float(f64::NAN), Float(f64::INFINITY), Bool(true), Opaque];
    for value in texts.map(text).into_iter().chain(others) {
        assert_eq!(order(value, "1"), None, "{value:?}");
    }
}

#[test]
fn a_string_literal_sees_the_text_of_a_value() {
    let cases = [
        (Integer(-7), "-7"),
        (Unsigned(u64::MAX), "18446744073709551615"),
        (Float(40.0), "40"),
        (Float(1e21), "1000000000000000000000"),
        (Float32(0.1), "0.1"),
        (Decimal { scale: 0, value: 12 }, "12"),
        (Decimal { scale: 2, value: 4000 }, "40.00"),
        (Decimal { scale: 3, value: -5 }, "-0.005"),
        (Bool(false), "false"),
    ];
    for (value, expected) in cases {
        assert_eq!(value.text().as_deref(), Some(expected.as_bytes()));
        assert!(filter(&format!(":v = '{expected}'")).matches(&[("v", value)]), "{value:?}");
    }
}

#[test]
fn a_table_is_only_present() {
    assert_eq!(Opaque.text(), None);
    assert!(filter(":v AND :v != '' AND NOT hasPrefix(:v, '')").matches(&[("v", Opaque)]));
}

#[test]
fn text_need_not_be_utf8() {
    let attributes = [("v", Value::Text(b"\xffab\xfe"))];
    assert!(filter("contains(:v, 'ab') AND contains(:v, '')").matches(&attributes));
    assert!(!filter("contains(:v, 'ba') OR contains(:v, '\u{fffd}')").matches(&attributes));
}

proptest! {
    #[test]
    fn large_integers_order_exactly(value: i64, offset in -2..=2i128) {
        let literal = (i128::from(value) + offset).to_string();
        prop_assert_eq!(order(Integer(value), &literal), Some(0.cmp(&offset)));
        prop_assert_eq!(order(text(&value.to_string()), &literal), Some(0.cmp(&offset)));
    }

    #[test]
    fn a_float_orders_exactly_against_the_integer_it_came_from(integer: u64) {
        let float = integer as f64;
        let expected = (float as u128).cmp(&integer.into());
        prop_assert_eq!(order(Float(float), &integer.to_string()), Some(expected));
    }

    #[test]
    fn floats_keep_their_order(a: f64, b: f64) {
        prop_assume!(a.is_finite() && b.is_finite() && a != b);
        prop_assert_eq!(order(Float(a), &format!("{b:e}")), a.partial_cmp(&b));
    }
}
