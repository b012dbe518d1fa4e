"""These are model-written everyday mails of today, unlike any in the public corpora. All of them are ham."""

import random
from email.message import EmailMessage

# Each line has a sender's name, their domain, a subject and a text.
_MAILS = """\
Northline Rail|northline|Your e-ticket to Leeds|Thanks for booking. Your train leaves at 08:14 from platform 3, coach C, seat 41. Show the QR code in the app at the gate. Total paid: £38.20. You can change your journey free of charge until the day before.
Fernhill Energy|fernhill|Your meter reading is due|We need your meter reading by 28 March so that your next bill is accurate. Submit it online in under a minute. If we don't hear from you, we will estimate your usage and adjust your direct debit.
Cloudlane|cloudlane|New sign-in to your account|We noticed a new sign-in from Firefox on Linux near Bristol. If this was you, there is nothing to do. If not, reset your password and turn on two-step verification in your security settings.
Pantry Box|pantrybox|Your delivery arrives tomorrow|Your groceries will arrive between 9 and 10 am. Two items were substituted: oat milk and basil. You can hand back anything that you don't want, and we will credit your card within three days.
Harbour Bank|harbourbank|Your card ending 4417 is on its way|Your new debit card has been posted and should reach you within five working days. Activate it in the mobile app. We will never ask for your PIN or password by email or phone.
Skyway Air|skywayair|Check in now for flight SW204|Online check-in is open for your flight to Lisbon. Choose your seat, add a bag and download your boarding pass. Please be at the gate 40 minutes before departure with a valid passport.
Oakfield School|oakfieldschool|Year 4 trip: consent needed|Dear parents, Year 4 will visit the science museum on 12 May. Please give your consent and pay £9 through the parent portal by Friday. Children need a packed lunch and a waterproof coat.
Taskboard|taskboard|Priya assigned you a task|Priya assigned you "Update onboarding checklist" in the People Ops project, due Thursday. Reply to this email to comment. Manage your notification preferences in your profile.
Streamly|streamly|Your plan's price is changing|From your next billing date your Standard plan will cost $11.99 a month. You don't need to do anything. You can change your plan or cancel at any time from your account page.
City Council|citycouncil|Bin collections over Easter|Collections will be one day later than usual in the week after Easter. Put your recycling out by 7 am. Garden waste subscriptions can now be renewed online for the coming year.
Lumen Insurance|lumeninsure|Your policy documents|Thank you for choosing our home insurance. Your policy schedule and certificate are ready in your account. Please check that the details are correct. You have 14 days to cancel for a full refund.
Ridehop|ridehop|Your Tuesday evening trip|Thanks for riding with us. Your trip took 18 minutes and cost €14.60, charged to Visa 2291. Rate your driver or add a tip in the app. Left something behind? Contact support.
Bluebell Vets|bluebellvets|Milo's booster is due|Our records show that Milo is due his annual vaccination this month. Book online or call reception. Members of our pet health plan get the check-up at no extra cost.
Codehost|codehost|Build failed on main|The workflow "tests" failed for commit 8c1f2ab in storefront/api. Two jobs were cancelled. View the run's logs for details. You are receiving this because you triggered the workflow.
Tandem Mobile|tandemmobile|You have used 80% of your data|You have 2 GB left until your allowance renews on the 17th. Add a data pack in the app, or switch to a bigger plan. Roaming in Europe is included up to the fair use limit.
Casa Verde|casaverde|Reservation confirmed|We look forward to welcoming you on 3 June for two nights in a double room with breakfast. Check-in is from 3 pm. Free cancellation ends on 1 June. The city tax is paid at the hotel.
Revenue Office|revenueoffice|We have received your return|Your tax return for last year was submitted successfully. Your reference is 77A-2210. It may take 72 hours to appear in your online account. This mailbox is not monitored.
Peak Gym|peakgym|You are booked in for yoga|Your place in Thursday's 18:30 class is confirmed. Please arrive five minutes early and bring a towel. If you can't make it, cancel in the app so that someone on the waiting list can come.
Signwell|signwell|Completed: tenancy agreement|All parties have signed the tenancy agreement. A copy is stored securely in your account, along with the audit trail. Do not share this email, since its link gives access to the document.
Riverside Trust|riversidetrust|Thank you for your donation|Your gift of £25 will help us plant trees along the river this winter. This email is your receipt. If you are a taxpayer, you can add Gift Aid at no cost to you.
Meetly|meetly|Invitation: quarterly planning|Dana has invited you to a video meeting on Monday at 10:00. Join from your browser or dial in with the meeting ID 884 120 977. The agenda is in the shared folder.
Hartley Books|hartleybooks|Back in stock|The title on your wish list is available again in paperback for £8.99. We will hold a copy for three days. Delivery is free on orders over £25. You asked us to tell you about this item.
Corner Pharmacy|cornerpharmacy|Your prescription is ready|Your repeat prescription is ready to collect from our High Street branch. We are open until 6 pm on weekdays. Please bring proof if you don't pay for your prescriptions.
Futura Pensions|futurapensions|Your yearly summary|Your pension summary is now available. Sign in to see your contributions, your fund's value and your projected retirement income. The value of investments can go down as well as up.
Notewise|notewise|Your verification code|Use the code 482 913 to finish signing in. It expires in ten minutes. If you didn't request it, you can safely ignore this email.
Studio Marlow|studiomarlow|Invoice 2041|Please find invoice 2041 for the design work in February, for £1,260 including VAT. Payment is due within 30 days by bank transfer. Let me know if you need a purchase order number on it.
Talent Desk|talentdesk|Your application|Thank you for applying for the analyst role. We would like to invite you to a 45 minute interview next week. Please pick a time that suits you, and tell us if you need any adjustments.
Stadtwerke Nord|stadtwerkenord|Ihre Rechnung für März|Guten Tag, Ihre aktuelle Rechnung steht im Kundenportal bereit. Den Betrag von 64,20 Euro buchen wir am 15. April von Ihrem Konto ab. Bei Fragen hilft Ihnen unser Kundenservice gern weiter.
Maison Claire|maisonclaire|Votre commande est expédiée|Bonjour, votre commande a quitté notre entrepôt et arrivera jeudi. Vous pouvez suivre votre colis depuis votre espace client. Les retours sont gratuits pendant trente jours.
Grand Theatre|grandtheatre|Your tickets for Saturday|Doors open at 7 pm and the performance lasts two hours with an interval. Your tickets are in your wallet. Order drinks in advance and save 10%. Large bags are not allowed in the auditorium.
Autocare|autocare|Your car is ready|The service is finished, and we replaced the front brake pads as agreed. The total is £214. You can pay online or when you collect the car. The next service is due in twelve months.
Sam Okafor|postbox|Photos from the weekend|Hi, I put the photos from the walk in the shared album. Mum says thanks for the flowers. Are you still free for dinner on the 14th? We could try the new place by the station."""  # noqa: E501


def everyday_mails():
    """Return each mail in three forms: as plain text, as HTML, and as both with a footer and an unsubscribe header."""
    return [_written(*line.split("|"), form) for line in _MAILS.splitlines() for form in range(3)]


def _written(name, domain, subject, text, form):
    chance, domain = random.Random(f"{name}{form}"), f"{domain}.example"
    token, mail = chance.randbytes(12).hex(), EmailMessage()
    relay = chance.choice([f"mail.{domain}", "o1.out.sendhub.example", "smtp-out.eu.bigcloud.example"])
    address = ".".join(str(chance.randrange(1, 250)) for _ in range(4))
    mail["Return-Path"] = f"<bounce-{token[:8]}@{domain}>"
    mail["Received"] = f"from {relay} ({relay} [{address}]) by mx.site.example with ESMTPS id {token[8:]}; 2 Mar 2026"
    if form:
        mail["Authentication-Results"] = f"mx.site.example; dkim=pass header.d={domain}; spf=pass; dmarc=pass"
        mail["DKIM-Signature"] = f"v=1; a=rsa-sha256; d={domain}; s=s1; b={token}"
    mail["From"] = f"{name} <{chance.choice(['no-reply', 'hello', 'info', 'notifications'])}@{domain}>"
    mail["To"], mail["Subject"], mail["Message-ID"] = "alex@site.example", subject, f"<{token}@{domain}>"
    if form == 2:
        mail["List-Unsubscribe"] = f"<https://{domain}/u>"
        text += f" © 2026 {name}. All rights reserved. Privacy policy. Help centre. Unsubscribe."
    link = f'<a href="https://www.{domain}/a/{token}" style="color:#0a58ca">View online</a>'
    markup = f'<table width="600"><tr><td style="font:16px Arial"><h1>{subject}</h1><p>{text}</p>{link}</table>'
    mail.set_content(markup if form == 1 else f"{text}\n\nhttps://www.{domain}/", "html" if form == 1 else "plain")
    if form == 2:
        mail.add_alternative(markup, "html")
        mail.set_boundary(token)
    return mail.as_bytes()
