//! Counts, lengths of time and lists, as each language writes them.

use cupo_core::spec::Language::{self, En, Es};
use cupo_core::time::{DAY, HOUR, MINUTE, SECOND};
use cupo_core::{Millis, Window};

/// `1 llamada`, `60 llamadas`, `1 000 000 de llamadas`.
pub fn count_of(value: u64, one: &str, many: &str, language: Language) -> String {
    let is_millions = language == Es && value > 0 && value.is_multiple_of(1_000_000);
    let joint = if is_millions { " de " } else { " " };
    format!("{}{joint}{}", language.number(value), if value == 1 { one } else { many })
}

/// `60 segundos`, `1 hora`, for a table.
pub fn duration(length: Millis, language: Language) -> String {
    duration_in(length, spoken_unit(length), language)
}

/// `60 segundos`, `una hora`, for a sentence.
pub fn span(length: Millis, language: Language) -> String {
    span_in(length, spoken_unit(length), language)
}

pub fn span_in(length: Millis, unit: Millis, language: Language) -> String {
    let one = match (language, unit) {
        _ if length / unit != 1 => return duration_in(length, unit, language),
        (En, _) => "one",
        (Es, HOUR) => "una",
        (Es, _) => "un",
    };
    format!("{one} {}", unit_name(unit, language))
}

fn duration_in(length: Millis, unit: Millis, language: Language) -> String {
    let name = unit_name(unit, language);
    count_of(length / unit, name, &format!("{name}s"), language)
}

fn spoken_unit(length: Millis) -> Millis {
    if length <= 2 * MINUTE && length.is_multiple_of(SECOND) { SECOND } else { whole_unit(length) }
}

/// `20 s`, for an axis.
pub fn short_duration(length: Millis, unit: Millis) -> String {
    let symbol = match unit {
        DAY => "d",
        HOUR => "h",
        MINUTE => "min",
        SECOND => "s",
        _ => "ms",
    };
    format!("{} {symbol}", length / unit)
}

/// `por minuto`, `cada 10 segundos`.
pub fn rate(window: Window, language: Language) -> String {
    let length = window.length();
    match (window, language) {
        (Window::Month, Es) => "al mes".into(),
        (Window::Month, En) => "per month".into(),
        (_, Es) if length == whole_unit(length) => format!("por {}", unit_name(length, language)),
        (_, En) if length == whole_unit(length) => format!("per {}", unit_name(length, language)),
        (_, Es) => format!("cada {}", duration(length, language)),
        (_, En) => format!("every {}", duration(length, language)),
    }
}

fn whole_unit(length: Millis) -> Millis {
    [DAY, HOUR, MINUTE, SECOND].into_iter().find(|&unit| length.is_multiple_of(unit)).unwrap_or(1)
}

fn unit_name(unit: Millis, language: Language) -> &'static str {
    let (es, en) = match unit {
        DAY => ("día", "day"),
        HOUR => ("hora", "hour"),
        MINUTE => ("minuto", "minute"),
        SECOND => ("segundo", "second"),
        _ => ("milisegundo", "millisecond"),
    };
    if language == Es { es } else { en }
}

/// `a, b y c`.
pub fn enumeration(items: &[String], language: Language) -> String {
    let Some((last, others @ [_, ..])) = items.split_last() else { return items.concat() };
    let sound = last.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let and = match language {
        En => "and",
        Es if sound.trim_start_matches('h').starts_with(['i', 'í']) && !sound.starts_with("hie") => "e",
        Es => "y",
    };
    format!("{} {and} {last}", others.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_groups_digits_its_own_way() {
        assert_eq!([Es.number(5000), Es.number(50_000), En.number(5000)], ["5000", "50\u{a0}000", "5,000"]);
    }

    #[test]
    fn windows_read_naturally() {
        let rates =
            [MINUTE, 10 * SECOND, 15 * MINUTE, DAY, 1500].map(|length| rate(Window::Fixed(length), Es));
        assert_eq!(
            rates,
            ["por minuto", "cada 10 segundos", "cada 15 minutos", "por día", "cada 1500 milisegundos"]
        );
        assert_eq!([duration(MINUTE, Es), duration(HOUR, En)], ["60 segundos", "1 hour"]);
    }

    #[test]
    fn spanish_says_e_before_the_sound_of_i() {
        assert_eq!(enumeration(&["`a`".into(), "b".into(), "`invoice`".into()], Es), "`a`, b e `invoice`");
        assert_eq!(enumeration(&["solo".into()], Es), "solo");
    }
}
