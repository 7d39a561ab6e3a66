//! No image that a person attaches ends the conversation.

use image::ImageFormat;

use super::*;
use crate::provider::picture;

#[test]
fn f13_odd_images_are_fitted_or_named_and_a_later_host_sends_the_same_bytes() {
    let whole = picture(64, 64, ImageFormat::Png);
    let files = [
        ("photo.png", picture(64, 64, ImageFormat::Jpeg)),
        ("page.png", picture(160, 8001, ImageFormat::Png)),
        ("no-extension", picture(64, 64, ImageFormat::Bmp)),
        ("cut.png", whole[..whole.len() / 2].to_vec()),
        ("empty.png", Vec::new()),
    ];
    for format in FORMATS {
        let provider = Provider::start(|_| Answer::text("Seen."));
        let roomy = config(&provider, format, "").replace("context_window = 4000", "context_window = 100000");
        let (project, mut args) = (Project::new(&roomy), vec!["send", "s", "Look."]);
        for (name, bytes) in &files {
            project.write(name, bytes);
            args.extend(["--attach", name]);
        }
        assert_eq!(project.run(&args).reply(), "Seen.");
        assert_eq!(say(&project, "And now?"), "Seen.");
        assert_sound(&provider);

        let [first, second] = &provider.requests()[..] else { panic!("{:?}", provider.complaints()) };
        let types = first.messages[0].images.iter().map(|url| url.split(';').next().unwrap());
        assert_eq!(Vec::from_iter(types), ["data:image/jpeg", "data:image/png", "data:image/png"]);
        assert_says(
            &first.messages[0].text,
            &["scaled from 160x8001 to 40x2000", "cut short", "it is empty"],
        );
        assert!(second.extends(first));

        let cells = transcript(&project, &["--full"]);
        let told = cells.iter().filter(|cell| cell.to_string().contains("is not shown to the model"));
        assert_eq!(told.count(), 2, "{cells:?}");
        assert_says(&cells[0], &files.each_ref().map(|it| sha256(&it.1)).each_ref().map(String::as_str));
    }
}
