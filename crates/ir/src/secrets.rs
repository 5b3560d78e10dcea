//! Keeps the passwords in a user's SQL out of the errors that quote it.

use std::sync::LazyLock;

use regex::Regex;

/// The value of an option, a parameter of a URL, and what stands between the user and the host of one.
static PASSWORDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let quoted = r#"'((?:[^'\\]|\\.|'')*)'?|"((?:[^"\\]|\\.|"")*)"?"#;
    let option = format!(r#"password['"`]?\s*(?:=\s*)?(?:r?(?:{quoted})|(\d[\w.]*))"#);
    Regex::new(&format!(r#"(?is)[?&;]\w*password=([^&'"]*)|{option}|://[^/:@\s'"]*:([^\s'"]*)@"#)).ok()
});

/// The text with a star for each byte of a database's password, so that places in it stay the same.
pub(crate) fn hidden(text: &str) -> String {
    let mut shown = text.to_owned();
    if text.to_ascii_lowercase().contains("jdbc") {
        for found in PASSWORDS.iter().flat_map(|pattern| pattern.captures_iter(text)) {
            for secret in found.iter().skip(1).flatten() {
                shown.replace_range(secret.range(), &"*".repeat(secret.len()));
            }
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::hidden;

    #[test]
    fn only_passwords_are_hidden() {
        for (written, shown) in [
            ("USING jdbc OPTIONS (password 'a''b', user 'u')", "USING jdbc OPTIONS (password '****', user 'u')"),
            (r#"using JDBC options ("Password" = "密\"")"#, r#"using JDBC options ("Password" = "*****")"#),
            ("jdbc OPTIONS (password 1234)", "jdbc OPTIONS (password ****)"),
            ("jdbc OPTIONS (password 'open", "jdbc OPTIONS (password '****"),
            ("url 'jdbc:mysql://h/d?password=a b&user=u', x 'y'", "url 'jdbc:mysql://h/d?password=***&user=u', x 'y'"),
            ("url 'jdbc:mysql://u:p@ss@h:3306/d'", "url 'jdbc:mysql://u:****@h:3306/d'"),
            ("SELECT * FROM t WHERE password = 'x'", "SELECT * FROM t WHERE password = 'x'"),
        ] {
            assert_eq!(hidden(written), shown);
        }
    }
}
