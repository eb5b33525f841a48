use cupo_core::KeyHash;
use cupo_server::ErrorKind::InvalidRequest;
use cupo_server::service::KeyStatus;
use cupo_server::transfer::Import;

use crate::office::{Office, refused};

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    let exported = |csv: &str| {
        let office = Office::new();
        office.import_csv(csv).unwrap();
        office.exported()
    };
    let clean = exported("org,plan,key,secret,revoked\ninitech,Start,a,s1,false\ninitech,Start,b,s2,true\n");
    let [one, two] = ["s1", "s2"].map(|secret| KeyHash::of(secret).to_string().to_uppercase());
    for saved in [
        "\u{feff}sep=;\r\nCustomer;Plan;Key ID;Secret;Revoked;\r\ninitech;start;a;s1;FALSO;\r\n;;;;;\r\ninitech;;b;s2;Sí;\r\n",
        "```csv\norg,plan,key,secret,revoked\ninitech,Start,a,s1,no\ninitech,Start,b,s2,yes\n```\n",
        "Customers\n\n\"org\"\tplan\tid\tsecret\trevoked\n initech \t\ta\ts1\ninitech\tSTART\tb\ts2\t1",
        &format!("SHA-256,key,org,plan,revoked\r{one},a,initech,Start,no\r{two},b,initech,Start,yes\r"),
    ] {
        assert_eq!(exported(saved), clean, "{saved}");
    }
}

#[test]
fn a_databases_null_is_no_secret_and_its_lists_are_scopes() {
    let import = |secret: &str, scopes: &str| {
        let office = Office::new();
        office
            .import_csv(&format!("org,plan,key,secret,scopes\ninitech,Start,a,{secret},{scopes}\n"))
            .map(|_| office.exported())
    };
    for secret in ["NULL", "\\N", "n/a", "-", "****1234", "[REDACTED]"] {
        assert!(import(secret, "").is_err(), "{secret}");
    }
    assert!(import("s1", "NULL").is_err());
    for (saved, clean) in
        [("\"{a:read,b}\"", "a:read b"), (r#""[""a:read"", ""b""]""#, "a:read b"), ("[]", "(none)")]
    {
        assert_eq!(import("s1", saved).unwrap(), import("s1", clean).unwrap(), "{saved}");
    }
}

#[test]
fn faults_come_by_row_and_nothing_is_imported() {
    let rows = [
        "org,plan,key,secret,expires_at",
        "good,Start,a,hush-1,",
        "",
        "typo,Strat,b,hush-2,",
        "good,Pleno,,,",
        "good,,c,hush-1,",
        "good,,a,hush-3,",
        "good,,d,hush-4,01/02/2030",
        "good,,e,,",
        "good,,f,1.23457E+15,",
        "acme,Start,,,",
        "good,,g,hush-5,,stray",
        "GOOD,Start,,,",
        "good,,hush-6,hush-6,",
    ];
    for ending in ["\n", "\r\n"] {
        let office = Office::new();
        let error = office.import_csv(&rows.join(ending)).unwrap_err();
        let causes = [
            "\"Start\"?",
            "earlier row",
            "key \"a\"",
            "same key",
            "date",
            "needs its",
            "rounded",
            "policy file",
            "heading",
            "looks like",
            "id is its secret",
        ];
        assert_eq!(error.faults.len(), causes.len(), "{error}");
        for ((fault, cause), row) in error.faults.iter().zip(causes).zip(4..) {
            assert!(fault.place == format!("row {row}") && fault.message.contains(cause), "{error}");
        }
        assert!(!error.to_string().contains("hush"));
        assert_eq!(office.changes(0).unwrap().through, 0);
    }
}

#[test]
fn every_unknown_column_is_named_at_once() {
    let error = Office::new().import_csv("org,plan,email,phone\ninitech,Start,,").unwrap_err();
    assert!(error.to_string().contains(r#"unknown columns "email", "phone""#), "{error}");
}

#[test]
fn an_import_neither_drops_a_column_in_silence_nor_undoes_a_revocation() {
    let office = Office::new();
    let csv = "org,plan,key,secret,revokd\ninitech,Start,a,s,";
    refused(office.import_csv(csv), InvalidRequest, "did you mean `revoked`");
    let import =
        || office.import(&office.admin, Import::Csv { bytes: csv.as_bytes(), ignored: &["Revokd".into()] });
    import().unwrap();
    office.revoke_key(&office.admin, "a").unwrap();
    refused(import(), InvalidRequest, "row 2: the key \"a\" is already there");
    assert_eq!(office.key(&office.admin, "a").unwrap().status, KeyStatus::Revoked);
    refused(office.import_csv("initech,a-secret"), InvalidRequest, "no row names the columns");
}

#[test]
fn a_file_that_is_not_plain_csv_is_told_where() {
    let office = Office::new();
    for (row, words) in [
        (&b"b,Start,\"Beta\nc,Start,Gamma\n"[..], "row 3 opens a quote that is never closed"),
        (b"b,Start,Pe\xf1a", "line 3 is not text in UTF-8"),
        (b"b,Start,Beta\0", "line 3 holds a NUL"),
        (b"b,Start,\x1b[32mBeta", "row 3: the name holds the control character U+001B"),
    ] {
        let bytes = &[b"org,plan,name\na,Start,Alfa\n", row].concat();
        refused(office.import(&office.admin, Import::Csv { bytes, ignored: &[] }), InvalidRequest, words);
    }
}
