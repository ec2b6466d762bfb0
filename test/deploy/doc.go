// Package deploy runs what we ship: the manifests and the chart under the real Deployment
// controller and scheduler, and the image's files as a Pod would. That needs Linux.
package deploy
