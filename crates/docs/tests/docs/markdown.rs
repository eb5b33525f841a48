//! A provider's own Markdown.

use crate::project::Project;

const PAGE: &str = "es/guide/index.html";
const GUIDE: &str =
    "---\ntitle: Guía\n---\n\nHola, {{ api.name }}.\n\n## Índice\n\n```sh\nls\n```\n\n[Ir](#índice)\n";

fn page(markdown: impl AsRef<[u8]>) -> crate::project::Text {
    Project::sample().with_page("guide.md", markdown).built().file(PAGE)
}

#[test]
fn as_people_save_it() {
    let clean = page(GUIDE);
    clean.has("<h1>Guía</h1>").has("Hola, API de Facturación.");
    let saved = [
        format!("\u{feff}{}", GUIDE.replace('\n', "\r\n")),
        GUIDE.replace('\n', "\r"),
        GUIDE.replace("## ", "##\u{a0}"),
        GUIDE.replace('í', "i\u{301}").replace('Í', "I\u{301}"),
        GUIDE.replace("title: Guía", "Title:  \"Guía\" \ntags:\n  - a\nlayout: page"),
        GUIDE.replace("title: Guía", "title: >-\n  Guía"),
        GUIDE.replace("---\ntitle: Guía\n---", "+++\ntitle = 'Guía'\n+++"),
        format!("\n{}", GUIDE.trim_end()),
    ];
    for markdown in saved {
        assert_eq!(page(&markdown).0, clean.0, "{markdown:?}");
    }
}

#[test]
fn front_matter_is_optional() {
    page("# Mi guía\n\nTexto.")
        .has("<title>Mi guía · ")
        .has("<h1 id=\"mi-guía\">Mi guía</h1>")
        .has("content=\"Texto.\"");
    page("").has("<h1>guide</h1>");
    page("---\n\nEntre dos rayas: esto.\n\n---\n").has("<p>Entre dos rayas: esto.</p>");
}

#[test]
fn braces_in_code_stay_as_typed() {
    let markdown = "{{ 1 + 1 }} `{{ a }}`\n\n```\n{% if %} ${#b} {% endraw %}\n```\n\n    {{ c }}\n\n<pre>{{ d }}</pre>\n\n## GET /users/{id}\n";
    page(markdown)
        .has("<p>2 <code>{{ a }}</code>")
        .has("{% if %} ${#b} {% endraw %}")
        .has("<code>{{ c }}</code>")
        .has("<pre>{{ d }}</pre>")
        .has(">GET /users/{id}</h2>");
}

#[test]
fn every_contents_link_has_its_heading() {
    let html = page("## Índice\n## ¿Qué hacer?\n## Índice\n## 😀\n## Propio {#mine}\n");
    for id in ["índice", "qué-hacer", "índice-1", "_", "mine"] {
        html.has(&format!("<h2 id=\"{id}\">")).has(&format!("<li class=\"level-2\"><a href=\"#{id}\">"));
    }
}

#[test]
fn a_summary_is_cut_between_characters() {
    for start in ["", "a", "ab", "abc"] {
        page(format!("{start}{}", "ñ😀".repeat(200))).has("…\">");
    }
}

#[test]
fn links_hold_however_they_are_written() {
    let spellings =
        ["errors.md", "./errors.md", "../errors/", "errors", "/es/errors", "/es/errors/index.html"];
    let markdown: String = spellings.iter().map(|link| format!("[a]({link}#not_in_plan)\n")).collect();
    let markdown = markdown + "![b](img/a%20b.png) <a href=\"/limits.json\">c</a> [d](mailto:a@example.com)";
    let project = Project::sample().with_page("guide.md", markdown).with_page("img/a b.png", [0xff]).built();
    let html = project.file(PAGE);
    assert_eq!(html.0.matches("href=\"../../es/errors/#not_in_plan\"").count(), spellings.len());
    html.has("src=\"../../es/img/a%20b.png\"").has("href=\"../../limits.json\"").has("href=\"mailto:a@");
}
