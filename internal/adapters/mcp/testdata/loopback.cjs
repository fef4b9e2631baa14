// The reference server listens on every interface, and has no setting for it.
// Preloading this moves it to a free port on loopback, and prints where that is.
const net = require("node:net");

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (_port, ready) {
  this.once("listening", () => console.log(`bound ${this.address().address}:${this.address().port}`));
  return listen.call(this, 0, "127.0.0.1", ready);
};
