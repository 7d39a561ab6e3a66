//! Each template builds, passes its cases, and does what `new` says to try.

use super::*;

fn works(language: &str, kind: &str) {
    let shop = Workshop::new(language, kind);
    let built = shop.run(&["build"]).exits(0).line();
    let bytes = fs::read(shop.project.path("demo/build/demo.wasm")).unwrap();
    assert_eq!(built["sha256"], sha256(&bytes));
    assert_eq!(shop.run(&["test"]).exits(0).lines()[0]["ok"], true);

    let say = |text| shop.run(&["send", "s", text]);
    match kind {
        "mapper" => assert_eq!([shop.add(2), shop.add(3)], [2, 5]),
        "reducer" => {
            say("hello").exits(3);
            assert_eq!(shop.run(&["settle", "s", "confirm"]).reply(), "You said: hello");
        }
        "compact" => {
            say("hello").exits(0);
            say("again").exits(0);
            shop.run(&["compact", "s"]).exits(0);
            assert_eq!(shop.run(&["transcript", "s"]).lines()[0]["card"], "hello");
        }
        _ => assert_says(&say("hello").reply().as_str().unwrap().replace(' ', ""), &[r#"{"words":3}"#]),
    }
}

macro_rules! templates {
    ($($language:ident: $($kind:ident)+;)+) => {$(
        mod $language {$(
            #[test]
            fn $kind() {
                super::works(stringify!($language), stringify!($kind));
            }
        )+}
    )+};
}

templates! {
    rust: mapper reducer compact plugin;
    python: mapper reducer compact plugin;
    js: mapper reducer compact plugin;
    c: mapper reducer compact;
    go: mapper reducer compact plugin;
}
