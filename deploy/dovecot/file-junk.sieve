require ["fileinto", "mailbox", "special-use"];

if header :is "X-Spam-Flag" "YES" {
  if specialuse_exists "\\Junk" {
    fileinto :specialuse "\\Junk" "Junk";
  } else {
    fileinto :create "Junk";
  }
  stop;
}
