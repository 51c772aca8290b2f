"""Write the made-up mail in this folder: `python examples/make_mail.py`."""

import mailbox
import random
from email.message import EmailMessage
from pathlib import Path

HERE = Path(__file__).parent
PHRASES = {
    "ham": "the minutes are attached|can we move the meeting|lunch on Friday|the build is green|review the draft|"
    "the invoice for March|notes from the call|the train is late|budget for next quarter|thanks for the report",
    "spam": "claim your prize|you have won $500|cheap pills online|verify your account now|limited offer ends today|"
    "click here to win|earn money from home|your parcel is held|free gift card|urgent wire transfer",
}
SENDERS = {"ham": ["office@example.org", "builds@example.org"], "spam": ["deals@example.com", "alerts@example.net"]}
rng = random.Random(0)


def message(label: str, number: int) -> EmailMessage:
    labels = [label, label, label, rng.choice(list(PHRASES))]
    subject, *lines = (rng.choice(PHRASES[each].split("|")).capitalize() for each in labels)
    mail = EmailMessage()
    mail.set_unixfrom("From - Mon Jan  1 00:00:00 2024")
    mail["From"], mail["Subject"] = rng.choice(SENDERS[rng.choice(labels)]), subject
    mail["Message-ID"] = f"<{label[0]}{number}@example.org>"
    if rng.random() < 0.3:
        mail.set_content("".join(f"<p>{line}.</p>" for line in lines), subtype="html")
    else:
        mail.set_content(".\n".join(lines) + ".")
    return mail


(HERE / "mail").mkdir(exist_ok=True)
for label in PHRASES:
    (path := HERE / "mail" / f"{label}.mbox").unlink(missing_ok=True)
    box = mailbox.mbox(path)
    for number in range(30):
        box.add(message(label, number))
    box.close()
(HERE / "offer.eml").write_bytes(bytes(message("spam", 30)))
(HERE / "notes.txt").write_text("Can we move lunch to Friday?\nYou have won a gift, click here\n")
