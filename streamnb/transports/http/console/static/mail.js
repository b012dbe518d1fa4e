// What is particular to mail: reporting it for its user, what its sender's next mail gets, and users' opinions.
import { act, get } from "./api.js";
import { alarm, aside, button, fill, longTable, make, named, paragraph } from "./dom.js";
import { Outcome } from "./outcome.js";
import { teacher } from "./teacher.js";
import { UndoStack } from "./undo.js";

export function verdictButtons(user, chosen) {
  const whose = user ? ["This acts for ", named(user), ", as moving the mail would."] : "This teaches for everyone.";
  const buttons = [button("Not spam", () => chosen("ham"), "main"), button("Spam", () => chosen("spam"))];
  return make("p", { class: "row" }, buttons, make("span", { class: "soft" }, whose));
}

export function nextMail({ verdict, rule, sender, opinion }, user) {
  const fate = named(verdict === "spam" ? "junked" : "delivered");
  const theOpinion = opinion && ["the opinion that ", named(user), " has of this sender"];
  const condition = verdict === "ham" && [
    opinion?.needs_authentication ? " It must be authenticated, as the rescued mail was." : " It mustn't fail DMARC.",
  ];
  const reasons = {
    block: ", whatever is taught here: the sender is on the block list. To change that, edit the config.",
    allow: " if it is authenticated like this one, whatever is taught here: the sender is on the allow list.",
    personal: [", whatever its score, because of ", theOpinion, ".", condition],
  };
  const byScore = [
    ` if it is like this one, whose score now gives ${verdict}. `,
    opinion
      ? ["This mail's sender is less well authenticated than ", theOpinion, " needs, or it has several senders."]
      : "No rule applies to it.",
  ];
  const mail = ["The next mail from ", sender ? named(sender) : "this sender", user && [" to ", named(user)]];
  return (verdict === "spam" ? alarm : paragraph)(mail, " will be ", fate, rule ? reasons[rule] : byScore);
}

/** One user's opinions of senders. `changed` is called after one is withdrawn, and after the undo of that. */
export class Opinions {
  #list = make("div");
  #loading = new Outcome();
  #outcome = new Outcome();
  #undos = new UndoStack(this.#outcome);

  constructor(model, user, changed) {
    Object.assign(this, { model, user, changed });
    const title = make("h3", {}, "Opinions of ", named(user));
    this.element = make("div", {}, title, this.#loading.element, this.#list, this.#outcome.element);
  }

  /** The opinion of this sender comes first. */
  refresh(sender) {
    const show = ({ opinions }) => {
      const own = opinions.filter(({ model }) => model === this.model);
      own.sort((a, b) => (b.sender === sender) - (a.sender === sender));
      this.#show(own);
    };
    this.#loading.load(() => get("v1/opinions", { user: this.user }), show);
  }

  #show(opinions) {
    const row = (each) => [senderOf(each), each.label, button("Withdraw", () => this.#withdraw(each))];
    fill(this.#list, opinions.length ? longTable("Opinions", ["Opinion", ""], opinions, row) : aside("None."));
  }

  #withdraw(opinion) {
    const { model, user, changed } = this;
    this.#outcome.attempt(async () => {
      const { action } = await act("v1/opinions/withdraw", {
        model,
        user,
        source: opinion.source,
        by: await teacher(),
      });
      this.#undos.push({ words: ["Withdrew the opinion of ", senderOf(opinion), "."], action, undone: changed });
      changed();
    });
  }
}

export const senderOf = ({ sender }) => (sender ? named(sender) : "a sender whose name isn't kept");
