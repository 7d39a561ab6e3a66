use super::*;

#[tokio::test]
async fn any_ordinary_file_is_found_read_and_edited_with_its_other_bytes_kept() {
    let rig = Rig::new(ALL);
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(unit))
    };
    let padding = "padding padding padding padding\n".repeat(20 << 15);
    let saved = |word: &str| {
        let text = format!("a\r\nthe {word} café\r\n");
        [
            ("be", utf16(&text, u16::to_be_bytes)),
            ("bom", format!("\u{feff}{text}").into_bytes()),
            ("large", format!("a\nthe {word} café\n{padding}").into_bytes()),
            ("latin", [b"a\r\nthe ", word.as_bytes(), b" caf\xe9\r\n\x81\x93"].concat()),
            ("le", utf16(&text, u16::to_le_bytes)),
        ]
    };
    saved("old").iter().for_each(|(name, bytes)| rig.put(name, bytes));
    let hits = saved("").map(|(name, _)| format!("{name}:2:the old café"));
    assert_eq!(rig.text("search", json!({ "pattern": "^the o.d café$" })).await, hits.join("\n"));
    for (name, bytes) in saved("new") {
        assert!(
            rig.text("read", json!({ "path": name, "limit": 2 })).await.contains("1\ta\n2\tthe old café\n")
        );
        rig.text("edit", json!({ "path": name, "old_string": "a\nthe old", "new_string": "a\nthe new" }))
            .await;
        assert!(rig.bytes(name) == bytes, "{name}");
    }
    let attempt = rig.model("edit", json!({ "path": "latin", "old": "new", "new": "漢" })).await;
    assert_failed(attempt, "error", "1252");
}

#[tokio::test]
async fn a_stray_byte_or_a_mix_of_line_ends_is_no_bar_to_an_edit() {
    let rig = Rig::new(ALL);
    rig.put("stray", ["naïve ".as_bytes(), b"\xff\n"].concat());
    assert!(rig.text("read", json!({ "path": "stray" })).await.ends_with("`old`.]\n1\tnaïve \u{fffd}\n"));
    rig.text("edit", json!({ "path": "stray", "old": "naïve", "new": "漢 —" })).await;
    assert_eq!(rig.bytes("stray"), ["漢 — ".as_bytes(), b"\xff\n"].concat());

    rig.put("mixed", "z\r\na price\r\nb\nc\r\nd\n");
    rig.text("edit", json!({ "path": "mixed", "old": "price\nb\nc", "new": "cost" })).await;
    assert_eq!(rig.bytes("mixed"), b"z\r\na cost\r\nd\n");
    ok(rig.program("write", json!({ "path": "bom", "content": "\u{feff}a" })).await);
    ok(rig.program("write", json!({ "path": "bom", "content": "b" })).await);
    assert_eq!(rig.bytes("bom"), b"b");
}
